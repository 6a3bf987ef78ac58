<!-- A double pendulum swings down until its first hinge reaches a limit. -->
<mujoco model="limit">
  <default>
    <joint axis="0 1 0"/>
    <geom type="capsule" size="0.025" fromto="0 0 0 0.35 0 0" rgba="0 0.45 0.7 1"/>
  </default>

  <worldbody>
    <light pos="1 -1 3"/>
    <body name="upper" pos="0 0 1">
      <joint name="shoulder" range="-90 25"/>
      <geom/>
      <body name="lower" pos="0.35 0 0">
        <joint name="elbow"/>
        <geom/>
      </body>
    </body>
  </worldbody>

  <keyframe>
    <key name="start" qvel="1.5 0"/>
  </keyframe>
</mujoco>
