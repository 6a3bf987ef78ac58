<!-- A soft finger on a two-joint arm, which can press it on a table. -->
<mujoco model="soft finger">
  <option timestep="0.005" integrator="implicitfast"/>
  <extension>
    <plugin plugin="mjgrad.soft">
      <instance name="silicone">
        <config key="flex" value="finger"/>
        <config key="young" value="2e5"/>
        <config key="poisson" value="0.4"/>
        <config key="contact" value="complementarity"/>
        <config key="obstacles" value="table"/>
      </instance>
    </plugin>
  </extension>
  <default>
    <default class="arm">
      <joint axis="0 1 0" damping="0.3" armature="0.005"/>
      <geom type="capsule" size="0.02" fromto="0 0 0 0.15 0 0"/>
    </default>
  </default>
  <worldbody>
    <light pos="0 -1 2" dir="0 0.5 -1"/>
    <geom name="table" type="plane" size="1 1 0.1"/>
    <body name="upper_arm" pos="0 0 0.14">
      <joint name="shoulder" class="arm"/>
      <geom class="arm"/>
      <body name="forearm" pos="0.15 0 0">
        <plugin instance="silicone"/>
        <joint name="elbow" class="arm"/>
        <geom class="arm"/>
        <flexcomp name="finger" type="grid" dim="3" count="7 3 3" spacing="0.015 0.015 0.015"
                  pos="0.21 0 0" mass="0.08" radius="0.001" rgba="0.3 0.75 0.5 1">
          <contact contype="0" conaffinity="0"/>
          <elasticity damping="1"/> <!-- No effect; it quiets a warning of the compiler. -->
          <pin gridrange="0 0 0 0 2 2"/>
        </flexcomp>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="shoulder" joint="shoulder" kp="10" ctrlrange="-1 1"/>
    <position name="elbow" joint="elbow" kp="10" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
