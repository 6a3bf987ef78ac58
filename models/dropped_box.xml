<!-- A 2 kg box that tumbles onto compliant ground. A thruster gives a known
     force: without one, the motion would not depend on the mass. -->
<mujoco model="dropped box">
  <option timestep="0.002"/>
  <default>
    <geom solref="0.05 1" friction="0.5"/>
  </default>
  <worldbody>
    <light pos="0 -1 3"/>
    <geom name="ground" type="plane" size="3 3 0.1" rgba="0.8 0.82 0.85 1"/>
    <body name="box" pos="0 0 0.45" euler="20 10 0">
      <freejoint/>
      <inertial pos="0 0 0" mass="2" diaginertia="0.010 0.018 0.022"/>
      <geom name="box" type="box" size="0.15 0.1 0.05" rgba="0 0.45 0.7 1"/>
      <site name="nozzle"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="thrust" site="nozzle" gear="0 0 1 0 0 0" ctrlrange="-10 10"/>
  </actuator>
  <sensor>
    <framepos name="position" objtype="xbody" objname="box"/>
    <framequat name="orientation" objtype="xbody" objname="box"/>
  </sensor>
  <keyframe>
    <key name="start" qvel="0 0 0 2 -1 3"/>
  </keyframe>
</mujoco>
