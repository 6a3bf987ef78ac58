<!-- A spinning box lands on one corner, tips onto others and rattles. -->
<mujoco model="tumble">
  <default>
    <geom friction="0.6"/>
  </default>

  <worldbody>
    <light pos="1 -1 3"/>
    <geom name="floor" type="plane" size="2 2 0.1"/>
    <body name="box" pos="0 0 0.4" euler="20 30 10">
      <freejoint/>
      <geom name="box" type="box" size="0.1 0.15 0.08" mass="1" rgba="0 0.45 0.7 1"/>
    </body>
  </worldbody>

  <keyframe>
    <key name="start" qvel="1 0 -1 1 2 0.5"/>
  </keyframe>
</mujoco>
