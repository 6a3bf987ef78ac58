<!-- A 7-joint arm under position control, with a payload in its hand. -->
<mujoco model="payload arm">
  <option timestep="0.004" integrator="implicitfast"/>
  <default>
    <geom type="capsule" size="0.04" contype="0" conaffinity="0" rgba="0.8 0.82 0.85 1"/>
    <position kp="150" kv="8" ctrlrange="-2 2"/>
    <default class="wrist">
      <position kp="30" kv="1"/>
    </default>
  </default>
  <worldbody>
    <light pos="0 -1 3"/>
    <body name="link1" pos="0 0 0">
      <joint name="j1" axis="0 0 1" armature="0.3" damping="2" frictionloss="1"/>
      <geom fromto="0 0 0 0 0 0.15" mass="3"/>
      <body name="link2" pos="0 0 0.15">
        <joint name="j2" axis="0 1 0" armature="0.25" damping="2.5" frictionloss="1.2"/>
        <geom fromto="0 0 0 0 0 0.2" mass="2.5"/>
        <body name="link3" pos="0 0 0.2">
          <joint name="j3" axis="0 0 1" armature="0.2" damping="1.5" frictionloss="0.8"/>
          <geom fromto="0 0 0 0 0 0.2" mass="2"/>
          <body name="link4" pos="0 0 0.2">
            <joint name="j4" axis="0 1 0" armature="0.15" damping="1.2" frictionloss="0.7"/>
            <geom fromto="0 0 0 0 0 0.2" mass="1.5"/>
            <body name="link5" pos="0 0 0.2">
              <joint name="j5" axis="0 0 1" armature="0.08" damping="0.6" frictionloss="0.4"/>
              <geom fromto="0 0 0 0 0 0.15" mass="1"/>
              <body name="link6" pos="0 0 0.15">
                <joint name="j6" axis="0 1 0" armature="0.06" damping="0.5" frictionloss="0.3"/>
                <geom fromto="0 0 0 0 0 0.08" mass="0.6"/>
                <body name="link7" pos="0 0 0.08">
                  <joint name="j7" axis="0 0 1" armature="0.04" damping="0.3" frictionloss="0.2"/>
                  <geom fromto="0 0 0 0 0 0.06" mass="0.3"/>
                  <body name="payload" pos="0.04 0 0.1">
                    <geom type="box" size="0.05 0.04 0.04" mass="1.5" rgba="0.9 0.6 0 1"/>
                    <site name="tip"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="j1" joint="j1"/>
    <position name="j2" joint="j2"/>
    <position name="j3" joint="j3"/>
    <position name="j4" joint="j4"/>
    <position name="j5" joint="j5" class="wrist"/>
    <position name="j6" joint="j6" class="wrist"/>
    <position name="j7" joint="j7" class="wrist"/>
  </actuator>
  <sensor>
    <jointpos name="q1" joint="j1"/>
    <jointpos name="q2" joint="j2"/>
    <jointpos name="q3" joint="j3"/>
    <jointpos name="q4" joint="j4"/>
    <jointpos name="q5" joint="j5"/>
    <jointpos name="q6" joint="j6"/>
    <jointpos name="q7" joint="j7"/>
    <framepos name="tip" objtype="site" objname="tip"/>
  </sensor>
</mujoco>
