<!-- A small quadruped holds its pose with servos and falls 10 cm, slightly
     tilted, so that its feet land one after another. -->
<mujoco model="quadruped">
  <option integrator="implicitfast"/>

  <default>
    <joint axis="0 1 0" armature="0.01"/>
    <geom contype="0" conaffinity="0" rgba="0 0.45 0.7 1"/>
    <position kp="60" kv="2"/>
    <default class="thigh">
      <geom type="capsule" size="0.02" fromto="0 0 0 -0.12 0 -0.14" mass="0.8"/>
    </default>
    <default class="shin">
      <geom type="capsule" size="0.012" fromto="0 0 0 0.12 0 -0.14" mass="0.2"/>
    </default>
    <default class="foot">
      <geom size="0.02" pos="0.12 0 -0.14" mass="0.05" contype="1"/>
    </default>
  </default>

  <worldbody>
    <light pos="1 -1 3"/>
    <geom name="floor" type="plane" size="2 2 0.1" conaffinity="1" rgba="0.8 0.82 0.85 1"/>
    <body name="trunk" pos="0 0 0.4" euler="2 3 0">
      <freejoint/>
      <geom name="trunk" type="box" size="0.22 0.08 0.04" mass="6"/>
      <body name="front_left_thigh" pos="0.19 0.11 0">
        <joint name="front_left_hip"/>
        <geom class="thigh"/>
        <body name="front_left_shin" pos="-0.12 0 -0.14">
          <joint name="front_left_knee"/>
          <geom class="shin"/>
          <geom name="front_left_foot" class="foot"/>
        </body>
      </body>
      <body name="front_right_thigh" pos="0.19 -0.11 0">
        <joint name="front_right_hip"/>
        <geom class="thigh"/>
        <body name="front_right_shin" pos="-0.12 0 -0.14">
          <joint name="front_right_knee"/>
          <geom class="shin"/>
          <geom name="front_right_foot" class="foot"/>
        </body>
      </body>
      <body name="rear_left_thigh" pos="-0.19 0.11 0">
        <joint name="rear_left_hip"/>
        <geom class="thigh"/>
        <body name="rear_left_shin" pos="-0.12 0 -0.14">
          <joint name="rear_left_knee"/>
          <geom class="shin"/>
          <geom name="rear_left_foot" class="foot"/>
        </body>
      </body>
      <body name="rear_right_thigh" pos="-0.19 -0.11 0">
        <joint name="rear_right_hip"/>
        <geom class="thigh"/>
        <body name="rear_right_shin" pos="-0.12 0 -0.14">
          <joint name="rear_right_knee"/>
          <geom class="shin"/>
          <geom name="rear_right_foot" class="foot"/>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position joint="front_left_hip"/>
    <position joint="front_left_knee"/>
    <position joint="front_right_hip"/>
    <position joint="front_right_knee"/>
    <position joint="rear_left_hip"/>
    <position joint="rear_left_knee"/>
    <position joint="rear_right_hip"/>
    <position joint="rear_right_knee"/>
  </actuator>

  <keyframe>
    <key name="start"/>
  </keyframe>
</mujoco>
