<!-- A rubber beam clamped at one end, which sags under its own weight. -->
<mujoco model="soft cantilever">
  <option timestep="0.01"/>
  <extension>
    <plugin plugin="mjgrad.soft">
      <instance name="rubber">
        <config key="flex" value="beam"/>
        <config key="young" value="1e5"/>
        <config key="poisson" value="0.3"/>
      </instance>
    </plugin>
  </extension>
  <worldbody>
    <light pos="0 -1 2" dir="0 0.5 -1"/>
    <geom name="wall" type="box" pos="-0.11 0 0.3" size="0.01 0.08 0.08"/>
    <body name="clamp" pos="0 0 0.3">
      <plugin instance="rubber"/>
      <flexcomp name="beam" type="grid" dim="3" count="11 4 4" spacing="0.02 0.02 0.02"
                mass="0.7" radius="0.001" rgba="0.9 0.5 0.2 1">
        <contact contype="0" conaffinity="0"/>
        <elasticity damping="1"/> <!-- No effect; it quiets a warning of the compiler. -->
        <pin gridrange="0 0 0 0 3 3"/>
      </flexcomp>
    </body>
  </worldbody>
</mujoco>
