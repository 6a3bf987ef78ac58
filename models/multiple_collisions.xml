<!-- A force pushes one elastic ball into another, which comes back off a wall. -->
<mujoco model="multiple_collisions">
  <extension>
    <plugin plugin="mjgrad.impact">
      <instance name="impacts"><config key="restitution" value="1"/></instance>
    </plugin>
  </extension>

  <!-- 480 steps a second. -->
  <option timestep="0.0020833333333333333" gravity="0 0 0"/>

  <default>
    <!-- Each joint's ref is its body's position, so qpos is in the world frame. -->
    <joint type="slide"/>
    <geom condim="1" mass="1"/>
  </default>

  <worldbody>
    <plugin instance="impacts"/>
    <light pos="0 0 5"/>
    <geom name="wall" type="plane" size="1 0.2 0.1" pos="-0.3 1 0" xyaxes="1 0 0 0 0 1"/>
    <body name="pushed" pos="0.25 -0.3 0">
      <joint name="pushed_x" axis="1 0 0" ref="0.25"/>
      <joint name="pushed_y" axis="0 1 0" ref="-0.3"/>
      <geom name="pushed" size="0.2" rgba="0 0.45 0.7 1"/>
    </body>
    <body name="struck" pos="-0.5 0.6 0">
      <joint name="struck_x" axis="1 0 0" ref="-0.5"/>
      <joint name="struck_y" axis="0 1 0" ref="0.6"/>
      <geom name="struck" size="0.2" rgba="0.9 0.6 0 1"/>
    </body>
  </worldbody>

  <actuator>
    <motor name="u_x" joint="pushed_x"/>
    <motor name="u_y" joint="pushed_y"/>
  </actuator>
</mujoco>
