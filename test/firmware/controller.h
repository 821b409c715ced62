/* The part of the Crazyflie firmware's interface (2026.08) that an exported controller uses. */
#include <stdbool.h>
#include <stdint.h>

struct vec3_s { float x, y, z; };
typedef struct { float x, y, z, w; } quaternion_t;
typedef struct { float roll, pitch, yaw; } attitude_t;
typedef enum { modeDisable, modeAbs, modeVelocity } stab_mode_t;
typedef struct { stab_mode_t x, y, z, yaw, quat; } setpoint_mode_t;
typedef uint32_t stabilizerStep_t;

typedef struct { struct vec3_s gyro; } sensorData_t;

typedef struct {
    quaternion_t attitudeQuaternion;
    struct vec3_s position, velocity;
} state_t;

typedef struct {
    uint32_t timestamp;
    attitude_t attitude, attitudeRate;
    quaternion_t attitudeQuaternion;
    float thrust;
    struct vec3_s position, velocity, acceleration;
    setpoint_mode_t mode;
} setpoint_t;

typedef struct {
    float thrustSi, torqueX, torqueY, torqueZ;
    enum { controlModeLegacy, controlModeForceTorque } controlMode;
} control_t;

void controllerOutOfTreeInit(void);
void controllerOutOfTree(control_t *, const setpoint_t *, const sensorData_t *, const state_t *,
                         stabilizerStep_t);
