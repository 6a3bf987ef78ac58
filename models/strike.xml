<!-- A two-link arm on an air table strikes a puck towards a goal beyond its
     reach. The contact is MuJoCo's default soft one, with no plugin. -->
<mujoco model="strike">
  <compiler angle="radian"/>
  <option timestep="0.002" gravity="0 0 0"/>

  <default>
    <geom condim="1"/>
    <motor ctrlrange="-1 1"/>
    <default class="link">
      <geom type="capsule" size="0.02" fromto="0 0 0 0.3 0 0" contype="0" conaffinity="0"/>
      <joint damping="0.05" armature="0.01"/>
    </default>
  </default>

  <worldbody>
    <light pos="0 0 3"/>
    <site name="goal" pos="0.7 0.8 0" size="0.02" rgba="0 0.6 0.45 1"/>
    <body name="upper_arm">
      <joint name="shoulder" class="link"/>
      <geom class="link"/>
      <body name="forearm" pos="0.3 0 0">
        <joint name="elbow" class="link"/>
        <geom class="link"/>
        <geom name="mallet" size="0.06" pos="0.3 0 0" mass="0.3" rgba="0 0.45 0.7 1"/>
      </body>
    </body>
    <!-- Each joint's ref is the body's position, so qpos is in the world frame. -->
    <body name="puck" pos="0.5 0.1 0">
      <joint name="puck_x" type="slide" axis="1 0 0" ref="0.5" damping="0.05"/>
      <joint name="puck_y" type="slide" axis="0 1 0" ref="0.1" damping="0.05"/>
      <geom name="puck" size="0.05" mass="0.2" rgba="0.9 0.6 0 1"/>
    </body>
  </worldbody>

  <actuator>
    <motor name="shoulder" joint="shoulder" gear="5"/>
    <motor name="elbow" joint="elbow" gear="3"/>
  </actuator>

  <keyframe>
    <!-- These controls, held, swing the mallet into the puck. -->
    <key name="swing" qpos="-1.2 1 0.5 0.1" ctrl="0.3 0.15"/>
  </keyframe>
</mujoco>
