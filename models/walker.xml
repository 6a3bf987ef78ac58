<!-- A planar biped with torque motors at its hips, knees and ankles. -->
<mujoco model="walker">
  <option timestep="0.005"/>

  <default>
    <joint axis="0 1 0" damping="0.5" armature="0.02"/>
    <geom type="capsule" size="0.045" contype="1" conaffinity="0" rgba="0 0.45 0.7 1"/>
    <motor ctrlrange="-1 1"/>
    <default class="root">
      <joint damping="0" armature="0"/>
    </default>
    <default class="hip">
      <joint range="-100 25"/>
    </default>
    <default class="knee">
      <joint range="0 140"/>
    </default>
    <default class="ankle">
      <joint range="-40 40"/>
    </default>
  </default>

  <worldbody>
    <light pos="1 -2 4"/>
    <geom name="floor" type="plane" size="20 1 0.1" conaffinity="1" rgba="0.8 0.8 0.8 1"/>
    <body name="torso" pos="0 0 0.96">
      <joint name="forward" class="root" type="slide" axis="1 0 0"/>
      <joint name="up" class="root" type="slide" axis="0 0 1"/>
      <joint name="pitch" class="root"/>
      <geom name="torso" fromto="0 0 0 0 0 0.5" size="0.07"/>
      <body name="left_thigh" pos="0 0.08 0">
        <joint name="left_hip" class="hip"/>
        <geom name="left_thigh" fromto="0 0 0 0 0 -0.45"/>
        <body name="left_shin" pos="0 0 -0.45">
          <joint name="left_knee" class="knee"/>
          <geom name="left_shin" fromto="0 0 0 0 0 -0.4"/>
          <body name="left_foot" pos="0 0 -0.45">
            <joint name="left_ankle" class="ankle"/>
            <geom name="left_foot" fromto="-0.05 0 0 0.15 0 0"/>
          </body>
        </body>
      </body>
      <body name="right_thigh" pos="0 -0.08 0">
        <joint name="right_hip" class="hip"/>
        <geom name="right_thigh" fromto="0 0 0 0 0 -0.45"/>
        <body name="right_shin" pos="0 0 -0.45">
          <joint name="right_knee" class="knee"/>
          <geom name="right_shin" fromto="0 0 0 0 0 -0.4"/>
          <body name="right_foot" pos="0 0 -0.45">
            <joint name="right_ankle" class="ankle"/>
            <geom name="right_foot" fromto="-0.05 0 0 0.15 0 0"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="left_hip" joint="left_hip" gear="100"/>
    <motor name="left_knee" joint="left_knee" gear="60"/>
    <motor name="left_ankle" joint="left_ankle" gear="25"/>
    <motor name="right_hip" joint="right_hip" gear="100"/>
    <motor name="right_knee" joint="right_knee" gear="60"/>
    <motor name="right_ankle" joint="right_ankle" gear="25"/>
  </actuator>
</mujoco>
