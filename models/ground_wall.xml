<!-- A ball is thrown at the ground beside a wall. The y axis is up. -->
<mujoco model="ground_wall">
  <extension>
    <plugin plugin="mjgrad.impact">
      <instance name="impacts"><config key="restitution" value="0.92"/></instance>
    </plugin>
  </extension>

  <!-- 480 steps a second. -->
  <option timestep="0.0020833333333333333" gravity="0 -9.8 0"/>

  <default>
    <!-- Each joint's ref is its body's position, so qpos is in the world frame. -->
    <joint type="slide"/>
    <geom condim="1" mass="1"/>
  </default>

  <worldbody>
    <plugin instance="impacts"/>
    <light pos="0 0 5"/>
    <geom name="ground" type="plane" size="2 0.2 0.1" pos="-0.25 0 0" xyaxes="-1 0 0 0 0 1"/>
    <geom name="wall" type="plane" size="1.25 0.2 0.1" pos="1.75 1.25 0" xyaxes="0 -1 0 0 0 1"/>
    <body name="ball" pos="-0.5 1 0">
      <joint name="ball_x" axis="1 0 0" ref="-0.5"/>
      <joint name="ball_y" axis="0 1 0" ref="1"/>
      <geom name="ball" size="0.1" rgba="0 0.45 0.7 1"/>
    </body>
  </worldbody>
</mujoco>
