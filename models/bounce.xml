<!-- A frictionless ball bounces off the floor without losing speed. There is no
     gravity, so its path is two straight lines. -->
<mujoco model="bounce">
  <extension>
    <plugin plugin="mjgrad.impact">
      <instance name="impacts"><config key="restitution" value="1"/></instance>
    </plugin>
  </extension>

  <!-- 480 steps a second. -->
  <option timestep="0.0020833333333333333" gravity="0 0 0"/>

  <default>
    <!-- Without the plugin, this undamped spring makes the bounce. -->
    <geom condim="1" solref="-100000 0"/>
  </default>

  <worldbody>
    <plugin instance="impacts"/>
    <light pos="1 -1 3"/>
    <geom name="floor" type="plane" size="4 2 0.1" rgba="0.8 0.82 0.85 1"/>
    <body name="ball" pos="0 0 1">
      <freejoint/>
      <geom name="ball" size="0.1" mass="1" rgba="0 0.45 0.7 1"/>
    </body>
  </worldbody>

  <keyframe>
    <key name="start" qvel="2 0 -2 0 0 0"/>
  </keyframe>
</mujoco>
