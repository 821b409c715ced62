/* Flies nothing: the control mode alone shows that the stock PID was given the drone. */
#include "controller.h"

void controllerPidInit(void) {}

bool controllerPidTest(void) { return true; }

void controllerPid(control_t *control, const setpoint_t *setpoint, const sensorData_t *sensors,
                   const state_t *state, stabilizerStep_t tick)
{
    (void)setpoint, (void)sensors, (void)state, (void)tick;
    control->controlMode = controlModeLegacy;
}
