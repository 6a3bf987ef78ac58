<!-- Three balls on a nine-foot pool table. They do not spin, and joint damping stands in
     for the cloth. -->
<mujoco model="billiards">
  <extension>
    <plugin plugin="mjgrad.impact">
      <instance name="impacts"><config key="restitution" value="0.95"/></instance>
    </plugin>
  </extension>

  <!-- 480 steps a second. -->
  <option timestep="0.0020833333333333333" gravity="0 0 0"/>

  <default>
    <!-- Each joint's ref is its body's position, so qpos is in the world frame. -->
    <joint type="slide" damping="0.08"/>
    <geom condim="1" mass="0.17"/>
  </default>

  <worldbody>
    <plugin instance="impacts"/>
    <light pos="0 0 5"/>
    <geom name="south" type="plane" size="1.27 0.04 0.1" pos="0 -0.635 0" xyaxes="-1 0 0 0 0 1"/>
    <geom name="north" type="plane" size="1.27 0.04 0.1" pos="0 0.635 0" xyaxes="1 0 0 0 0 1"/>
    <geom name="west" type="plane" size="0.635 0.04 0.1" pos="-1.27 0 0" xyaxes="0 1 0 0 0 1"/>
    <geom name="east" type="plane" size="0.635 0.04 0.1" pos="1.27 0 0" xyaxes="0 -1 0 0 0 1"/>
    <body name="cue" pos="-0.8 -0.1 0">
      <joint name="cue_x" axis="1 0 0" ref="-0.8"/>
      <joint name="cue_y" axis="0 1 0" ref="-0.1"/>
      <geom name="cue" size="0.0286" rgba="1 1 1 1"/>
    </body>
    <body name="yellow" pos="0.25 -0.09 0">
      <joint name="yellow_x" axis="1 0 0" ref="0.25"/>
      <joint name="yellow_y" axis="0 1 0" ref="-0.09"/>
      <geom name="yellow" size="0.0286" rgba="0.9 0.6 0 1"/>
    </body>
    <body name="red" pos="0.65 0.15 0">
      <joint name="red_x" axis="1 0 0" ref="0.65"/>
      <joint name="red_y" axis="0 1 0" ref="0.15"/>
      <geom name="red" size="0.0286" rgba="0.8 0.15 0.1 1"/>
    </body>
  </worldbody>
</mujoco>
