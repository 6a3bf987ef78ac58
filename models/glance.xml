<!-- One ball strikes another off centre, without gravity, so the contact normal
     turns with the aim. -->
<mujoco model="glance">
  <option gravity="0 0 0"/>

  <default>
    <geom size="0.1" mass="1" friction="0.3"/>
  </default>

  <worldbody>
    <light pos="1 -1 3"/>
    <body name="cue" pos="-0.3 0.1 0">
      <freejoint/>
      <geom name="cue"/>
    </body>
    <body name="target">
      <freejoint/>
      <geom name="target" rgba="0 0.45 0.7 1"/>
    </body>
  </worldbody>

  <keyframe>
    <key name="start" qvel="2 0 0 0 0 0  0 0 0 0 0 0"/>
  </keyframe>
</mujoco>
