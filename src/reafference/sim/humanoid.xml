<mujoco model="bioloid_sized_humanoid">
  <!-- x forward, y left, z up. 21 servos: 2 x 6 leg, waist, 2 x 3 arm, pan, tilt. -->
  <compiler angle="radian"/>
  <option timestep="0.0025" integrator="implicitfast" cone="elliptic" tolerance="1e-6">
    <flag island="disable" midphase="disable"/>
  </option>
  <size memory="1M"/>
  <default>
    <!-- AX-12-like servo: 1.5 N m at stall, reached at 9.3 degrees of error.
         Joint damping stands for back-EMF and caps the free speed at 6.2 rad/s. -->
    <joint damping="0.243" armature="0.004" range="-1.6 1.6"/>
    <position kp="9.2" forcerange="-1.5 1.5"/>
    <!-- Solid parts collide with the floor only; the floor sets the friction. -->
    <geom type="box" contype="0" conaffinity="0" rgba="0.75 0.75 0.78 1"/>
    <default class="servo"><geom rgba="0.2 0.2 0.22 1"/></default>
    <default class="solid"><geom contype="1"/></default>
    <site size="0.005" rgba="0.1 0.6 0.2 1"/>
  </default>
  <worldbody>
    <light pos="1 -1 2" dir="-0.5 0.5 -1" directional="true"/>
    <geom name="floor" type="plane" size="0 0 0.1" conaffinity="1" priority="1" friction="0.5" solref="0.01 1" rgba="0.85 0.82 0.75 1"/>
    <body name="pelvis" pos="0 0 0.215">
      <freejoint/>
      <geom class="solid" pos="0 0 0.008" size="0.025 0.055 0.018" mass="0.2"/>
      <body name="l_hip" pos="0 0.0385 -0.03">
        <joint name="l_hip_yaw" axis="0 0 1"/>
        <joint name="l_hip_roll" axis="1 0 0"/>
        <geom class="servo" pos="-0.012 0 0" size="0.035 0.016 0.02" mass="0.125"/>
        <site name="l_hip" pos="-0.045 0 0"/>
        <body name="l_thigh">
          <joint name="l_hip_pitch" axis="0 1 0"/>
          <geom pos="0 0 -0.04" size="0.014 0.02 0.03" mass="0.03"/>
          <body name="l_shank" pos="0 0 -0.076">
            <joint name="l_knee" axis="0 1 0" range="-0.1 2.2"/>
            <geom class="servo" pos="0 0 -0.025" size="0.016 0.02 0.035" mass="0.08"/>
            <body name="l_ankle" pos="0 0 -0.076">
              <joint name="l_ankle_pitch" axis="0 1 0"/>
              <geom class="servo" pos="-0.012 0 0.008" size="0.035 0.016 0.02" mass="0.125"/>
              <body name="l_foot">
                <joint name="l_ankle_roll" axis="1 0 0"/>
                <geom name="l_sole" class="solid" pos="0 0.004 -0.029" size="0.05 0.03 0.004" mass="0.045"/>
                <site name="l_foot" pos="0.03 0 -0.02"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="r_hip" pos="0 -0.0385 -0.03">
        <joint name="r_hip_yaw" axis="0 0 1"/>
        <joint name="r_hip_roll" axis="1 0 0"/>
        <geom class="servo" pos="-0.012 0 0" size="0.035 0.016 0.02" mass="0.125"/>
        <site name="r_hip" pos="-0.045 0 0"/>
        <body name="r_thigh">
          <joint name="r_hip_pitch" axis="0 1 0"/>
          <geom pos="0 0 -0.04" size="0.014 0.02 0.03" mass="0.03"/>
          <body name="r_shank" pos="0 0 -0.076">
            <joint name="r_knee" axis="0 1 0" range="-0.1 2.2"/>
            <geom class="servo" pos="0 0 -0.025" size="0.016 0.02 0.035" mass="0.08"/>
            <body name="r_ankle" pos="0 0 -0.076">
              <joint name="r_ankle_pitch" axis="0 1 0"/>
              <geom class="servo" pos="-0.012 0 0.008" size="0.035 0.016 0.02" mass="0.125"/>
              <body name="r_foot">
                <joint name="r_ankle_roll" axis="1 0 0"/>
                <geom name="r_sole" class="solid" pos="0 -0.004 -0.029" size="0.05 0.03 0.004" mass="0.045"/>
                <site name="r_foot" pos="0.03 0 -0.02"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="torso" pos="0 0 0.025">
        <joint name="waist" axis="0 1 0"/>
        <geom class="solid" pos="0.005 0 0.052" size="0.03 0.05 0.048" mass="0.5"/>
        <geom name="pda" class="solid" pos="-0.035 0 0.05" size="0.008 0.036 0.055" mass="0.17"/>
        <site name="l_shoulder" pos="0 0.045 0.095"/>
        <body name="l_shoulder" pos="0 0.072 0.08">
          <joint name="l_shoulder_pitch" axis="0 1 0"/>
          <joint name="l_shoulder_roll" axis="1 0 0"/>
          <geom class="servo" pos="0 0.004 -0.025" size="0.018 0.016 0.035" mass="0.08"/>
          <site name="l_arm" pos="0 0.02 -0.04"/>
          <body name="l_forearm" pos="0 0.008 -0.068">
            <joint name="l_elbow" axis="0 1 0"/>
            <geom class="solid" pos="0 0 -0.04" size="0.014 0.012 0.045" mass="0.07"/>
          </body>
        </body>
        <site name="r_shoulder" pos="0 -0.045 0.095"/>
        <body name="r_shoulder" pos="0 -0.072 0.08">
          <joint name="r_shoulder_pitch" axis="0 1 0"/>
          <joint name="r_shoulder_roll" axis="1 0 0"/>
          <geom class="servo" pos="0 -0.004 -0.025" size="0.018 0.016 0.035" mass="0.08"/>
          <site name="r_arm" pos="0 -0.02 -0.04"/>
          <body name="r_forearm" pos="0 -0.008 -0.068">
            <joint name="r_elbow" axis="0 1 0"/>
            <geom class="solid" pos="0 0 -0.04" size="0.014 0.012 0.045" mass="0.07"/>
          </body>
        </body>
        <body name="head" pos="0 0 0.12">
          <joint name="pan" axis="0 0 1"/>
          <joint name="tilt" axis="0 1 0"/>
          <geom class="solid" pos="0.005 0 0.018" size="0.022 0.02 0.032" mass="0.12"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="l_hip_yaw" joint="l_hip_yaw"/>
    <position name="l_hip_roll" joint="l_hip_roll"/>
    <position name="l_hip_pitch" joint="l_hip_pitch"/>
    <position name="l_knee" joint="l_knee"/>
    <position name="l_ankle_pitch" joint="l_ankle_pitch"/>
    <position name="l_ankle_roll" joint="l_ankle_roll"/>
    <position name="r_hip_yaw" joint="r_hip_yaw"/>
    <position name="r_hip_roll" joint="r_hip_roll"/>
    <position name="r_hip_pitch" joint="r_hip_pitch"/>
    <position name="r_knee" joint="r_knee"/>
    <position name="r_ankle_pitch" joint="r_ankle_pitch"/>
    <position name="r_ankle_roll" joint="r_ankle_roll"/>
    <position name="waist" joint="waist"/>
    <position name="l_shoulder_pitch" joint="l_shoulder_pitch"/>
    <position name="l_shoulder_roll" joint="l_shoulder_roll"/>
    <position name="l_elbow" joint="l_elbow"/>
    <position name="r_shoulder_pitch" joint="r_shoulder_pitch"/>
    <position name="r_shoulder_roll" joint="r_shoulder_roll"/>
    <position name="r_elbow" joint="r_elbow"/>
    <position name="pan" joint="pan"/>
    <position name="tilt" joint="tilt"/>
  </actuator>
  <sensor>
    <!-- Eight boards; only x (sagittal) and y (coronal) are read. -->
    <accelerometer name="l_shoulder" site="l_shoulder"/>
    <accelerometer name="r_shoulder" site="r_shoulder"/>
    <accelerometer name="l_foot" site="l_foot"/>
    <accelerometer name="r_foot" site="r_foot"/>
    <accelerometer name="l_arm" site="l_arm"/>
    <accelerometer name="r_arm" site="r_arm"/>
    <accelerometer name="l_hip" site="l_hip"/>
    <accelerometer name="r_hip" site="r_hip"/>
    <!-- Ground truth for scoring; the controller never sees it. -->
    <gyro name="torso" site="l_shoulder"/>
  </sensor>
</mujoco>
