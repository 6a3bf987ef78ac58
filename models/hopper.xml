<!-- A planar hopper with sprung joints lands on its heel, then its toe. -->
<mujoco model="hopper">
  <default>
    <joint axis="0 1 0"/>
    <geom type="capsule" rgba="0 0.45 0.7 1"/>
    <default class="leg">
      <joint stiffness="300" damping="5" armature="0.05"/>
    </default>
  </default>

  <worldbody>
    <light pos="1 -1 3"/>
    <geom name="floor" type="plane" size="2 2 0.1" rgba="0.8 0.82 0.85 1"/>
    <body name="torso" pos="0 0 0.8">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="z" type="slide" axis="0 0 1"/>
      <joint name="pitch"/>
      <geom name="torso" size="0.06" fromto="0 0 0 0 0 0.3" mass="5"/>
      <body name="thigh">
        <joint name="hip" class="leg"/>
        <geom name="thigh" size="0.04" fromto="0 0 0 0.12 0 -0.32" mass="2"/>
        <body name="shin" pos="0.12 0 -0.32">
          <joint name="knee" class="leg"/>
          <geom name="shin" size="0.03" fromto="0 0 0 -0.12 0 -0.32" mass="1.2"/>
          <body name="foot" pos="-0.12 0 -0.32">
            <joint name="ankle" class="leg"/>
            <geom name="foot" size="0.03" fromto="-0.08 0 -0.03 0.16 0 0" mass="0.8"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <keyframe>
    <key name="start" qvel="0.5 0 0 0 0 0"/>
  </keyframe>
</mujoco>
