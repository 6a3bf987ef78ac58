<!-- A 4 kg crate that a known force slides along the floor. -->
<mujoco model="pushed crate">
  <option timestep="0.004" cone="elliptic"/>
  <worldbody>
    <light pos="0 -1 3"/>
    <geom name="floor" type="plane" size="5 5 0.1" rgba="0.8 0.82 0.85 1"/>
    <body name="crate" pos="0 0 0.1">
      <freejoint/>
      <!-- With the higher priority, the contact takes this geom's friction. -->
      <geom name="crate" type="box" size="0.2 0.15 0.1" mass="4" friction="0.4" priority="1"
            rgba="0.9 0.6 0 1"/>
      <site name="handle" pos="-0.2 0 -0.05"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="push" site="handle" gear="1 0 0 0 0 0" ctrlrange="-60 60"/>
  </actuator>
  <sensor>
    <framepos name="position" objtype="body" objname="crate"/>
  </sensor>
</mujoco>
