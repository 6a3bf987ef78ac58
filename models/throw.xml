<!-- A ball is thrown at the floor, skids and starts to roll. The contact is
     MuJoCo's default soft one, and the model needs no plugin. -->
<mujoco model="throw">
  <option timestep="0.0005"/>

  <worldbody>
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
