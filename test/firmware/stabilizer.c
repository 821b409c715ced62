/* Calls the controller as the firmware's 1 kHz loop does, in the firmware's units. */
#include <math.h>

#include "controller.h"

#define DEGREES 57.29578f
#define VECTOR(from) {.x = (from)[0], .y = (from)[1], .z = (from)[2]}

enum { STOP, POSITION, FULL_STATE, VELOCITY, THRUST };

control_t control;
setpoint_t setpoint;
sensorData_t sensors;
state_t state;
static uint32_t now;

/* `target` is position, velocity, acceleration and yaw. */
void receive(int kind, const float *target)
{
    const stab_mode_t modes[] = {modeDisable, modeAbs, modeAbs, modeVelocity, modeDisable};
    setpoint = (setpoint_t){.timestamp = now, .position = VECTOR(target)};
    setpoint.mode.x = setpoint.mode.y = setpoint.mode.z = modes[kind];
    setpoint.thrust = kind == THRUST ? 30000.0f : 0.0f;
    if (kind == FULL_STATE) {
        setpoint.velocity = (struct vec3_s)VECTOR(target + 3);
        setpoint.acceleration = (struct vec3_s)VECTOR(target + 6);
        setpoint.mode.quat = modeAbs;
        setpoint.attitudeQuaternion.z = sinf(target[9] / 2);
        setpoint.attitudeQuaternion.w = cosf(target[9] / 2);
    } else {
        setpoint.mode.yaw = modes[kind];
        setpoint.attitude.yaw = target[9] * DEGREES;
    }
}

/* Returns whether the command is a wrench, and not the stock PID's. */
int tick(const float *sensed, float *wrench)
{
    const float rates[] = {sensed[10] * DEGREES, sensed[11] * DEGREES, sensed[12] * DEGREES};
    state.position = (struct vec3_s)VECTOR(sensed);
    state.velocity = (struct vec3_s)VECTOR(sensed + 3);
    state.attitudeQuaternion = (quaternion_t)VECTOR(sensed + 6);
    state.attitudeQuaternion.w = sensed[9];
    sensors = (sensorData_t){.gyro = VECTOR(rates)};
    controllerOutOfTree(&control, &setpoint, &sensors, &state, ++now);
    wrench[0] = control.thrustSi;
    wrench[1] = control.torqueX;
    wrench[2] = control.torqueY;
    wrench[3] = control.torqueZ;
    return control.controlMode == controlModeForceTorque;
}
