<!-- A motor swings a finger with a sprung tip, which flicks a ball along the
     floor. -->
<mujoco model="flick">
  <default>
    <joint axis="0 0 1" armature="0.0001"/>
    <geom friction="0.5"/>
  </default>

  <worldbody>
    <light pos="0.3 -0.3 1"/>
    <geom name="floor" type="plane" size="0.5 0.5 0.1"/>
    <body name="proximal" pos="0 0 0.025">
      <joint name="knuckle" damping="0.005"/>
      <geom name="proximal" type="capsule" size="0.01" fromto="0 0 0 0.06 0 0"/>
      <body name="distal" pos="0.06 0 0">
        <joint name="middle" stiffness="0.5" damping="0.005"/>
        <geom name="distal" type="capsule" size="0.01" fromto="0 0 0 0.06 0 0"/>
      </body>
    </body>
    <!-- It starts at about its resting depth. -->
    <body name="ball" pos="0.105 0.035 0.0247">
      <freejoint/>
      <geom name="ball" size="0.025" mass="0.03" rgba="0 0.45 0.7 1"/>
    </body>
  </worldbody>

  <actuator>
    <!-- It stops the finger soon after the hit. -->
    <position name="knuckle" joint="knuckle" kp="0.2" kv="0.005"/>
  </actuator>

  <keyframe>
    <key name="start" qpos="-0.8 0  0.105 0.035 0.0247 1 0 0 0" ctrl="0.3"/>
  </keyframe>
</mujoco>
