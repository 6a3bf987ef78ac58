<!-- The leg of hopper.xml with motors and joint limits, for learning. -->
<mujoco model="driven_hopper">
  <option timestep="0.01"/>
  <default>
    <joint axis="0 1 0"/>
    <geom type="capsule" contype="1" conaffinity="0" rgba="0 0.45 0.7 1"/>
    <motor ctrlrange="-1 1"/>
    <default class="leg">
      <joint stiffness="100" damping="3" armature="0.1"/>
    </default>
  </default>
  <worldbody>
    <light pos="1 -1 3"/>
    <geom name="floor" type="plane" size="0 0 0.1" conaffinity="1" rgba="0.8 0.82 0.85 1"/>
    <body name="torso" pos="0 0 0.68">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="z" type="slide" axis="0 0 1"/>
      <joint name="pitch"/>
      <geom name="torso" size="0.06" fromto="0 0 0 0 0 0.3" mass="5"/>
      <body name="thigh" childclass="leg">
        <joint name="hip" range="-60 60"/>
        <geom name="thigh" size="0.04" fromto="0 0 0 0.12 0 -0.32" mass="2"/>
        <body name="shin" pos="0.12 0 -0.32">
          <joint name="knee" range="-40 80"/>
          <geom name="shin" size="0.03" fromto="0 0 0 -0.12 0 -0.32" mass="1.2"/>
          <body name="foot" pos="-0.12 0 -0.32">
            <joint name="ankle" range="-45 45"/>
            <geom name="foot" size="0.03" fromto="-0.08 0 0 0.16 0 0" mass="0.8"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="hip" gear="60"/>
    <motor joint="knee" gear="80"/>
    <motor joint="ankle" gear="50"/>
  </actuator>
</mujoco>
