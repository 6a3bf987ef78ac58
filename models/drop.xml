<!-- A frictionless ball meets the floor without gravity. The default soft
     contact returns about an eighth of its speed. -->
<mujoco model="drop">
  <option gravity="0 0 0"/>

  <worldbody>
    <light pos="1 -1 3"/>
    <geom name="floor" type="plane" size="1 1 0.1" condim="1"/>
    <body name="ball" pos="0 0 0.2">
      <freejoint/>
      <geom name="ball" size="0.1" mass="1" condim="1" rgba="0 0.45 0.7 1"/>
    </body>
  </worldbody>

  <keyframe>
    <key name="start" qvel="0 0 -1 0 0 0"/>
    <key name="slow" qpos="0 0 0.102 1 0 0 0" qvel="0 0 -0.04 0 0 0"/>
  </keyframe>
</mujoco>
