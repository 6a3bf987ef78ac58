<!-- A planar runner with two sprung legs of three joints, for learning. -->
<mujoco model="cheetah">
  <option timestep="0.01"/>
  <default>
    <joint axis="0 1 0"/>
    <geom type="capsule" size="0.04" contype="1" conaffinity="0" friction="0.6"
          rgba="0.9 0.6 0 1"/>
    <motor ctrlrange="-1 1"/>
    <default class="leg">
      <joint range="-50 50" armature="0.1"/>
    </default>
  </default>
  <worldbody>
    <light pos="1 -1 3"/>
    <geom name="floor" type="plane" size="0 0 0.1" conaffinity="1" rgba="0.8 0.82 0.85 1"/>
    <body name="torso" pos="0 0 0.6">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="z" type="slide" axis="0 0 1"/>
      <joint name="pitch"/>
      <geom name="torso" size="0.05" fromto="-0.45 0 0 0.55 0 0" mass="6"/>
      <body name="back_thigh" pos="-0.45 0 0" childclass="leg">
        <joint name="back_hip" stiffness="200" damping="5"/>
        <geom fromto="0 0 0 0.14 0 -0.22" mass="1.4"/>
        <body name="back_shin" pos="0.14 0 -0.22">
          <joint name="back_knee" stiffness="160" damping="4"/>
          <geom fromto="0 0 0 -0.22 0 -0.16" mass="1.2"/>
          <body name="back_foot" pos="-0.22 0 -0.16">
            <joint name="back_ankle" stiffness="100" damping="2.5"/>
            <geom fromto="0 0 0 0.05 0 -0.17" mass="0.8"/>
          </body>
        </body>
      </body>
      <body name="front_thigh" pos="0.45 0 0" childclass="leg">
        <joint name="front_hip" stiffness="160" damping="4"/>
        <geom fromto="0 0 0 -0.12 0 -0.22" mass="1.3"/>
        <body name="front_shin" pos="-0.12 0 -0.22">
          <joint name="front_knee" stiffness="110" damping="3"/>
          <geom fromto="0 0 0 0.1 0 -0.2" mass="1"/>
          <body name="front_foot" pos="0.1 0 -0.2">
            <joint name="front_ankle" stiffness="60" damping="1.5"/>
            <geom fromto="0 0 0 0.07 0 -0.13" mass="0.6"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="back_hip" gear="110"/>
    <motor joint="back_knee" gear="85"/>
    <motor joint="back_ankle" gear="55"/>
    <motor joint="front_hip" gear="100"/>
    <motor joint="front_knee" gear="60"/>
    <motor joint="front_ankle" gear="30"/>
  </actuator>
</mujoco>
