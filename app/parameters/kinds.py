"""Parameters that need care, told by name so that no metadata is needed. ArduPilot's and PX4's do not overlap."""

import re


def _any_of(*patterns: str) -> str:
    """It is compiled at its first use, which keeps that out of every command's start."""
    return "|".join(patterns)


_MOTORS_AND_PORTS = _any_of(
    # ArduPilot
    r"MOT_\w+|SERVO\d*_\w+|RC_SPEED|FRAME(_CLASS|_TYPE)?|ESC_\w+|H_\w+|BRD_(SER\d|PWM|IO_|SAFETY|ALT_CONFIG)\w*",
    r"SERIAL\d*_\w+|CAN_[PD]\d_\w+|NET_\w+|MAV\d*_(OPTIONS|SYSID|GCS_SYSID\w*)|SYSID_\w+|FORMAT_VERSION",
    # PX4
    r"PWM_\w+|DSHOT_\w+|CA_\w+|UAVCAN_\w+|SYS_AUTO(START|CONFIG)|SER_\w+|MAV_\d_\w+|MAV_(SYS_ID|COMP_ID|PROTO_VER)",
    r"GPS_\d_CONFIG|RC_PORT_CONFIG|\w+_(SER|TEL)_CFG",
)
_CALIBRATION = _any_of(
    # ArduPilot
    r"INS\d?_(ACC|GYR)\d?(OFFS_.|SCAL_.|_CALTEMP|_ID)|INS\d?_TCAL\w+|TCAL_\w+|AHRS_TRIM_.|MOT_THST_HOVER",
    r"COMPASS_((OFS|DIA|ODI|MOT)\d?_.|MOTCT|SCALE\d?|DEV_ID\d?|PRIO\d_ID|DEC|ORIENT\d?|EXTERN(AL|\d))",
    r"BARO\d?_(DEVID|WCF_\w+)|ARSPD\d?_(OFFSET|RATIO|DEVID)|BATT\w?_(VOLT_MULT|AMP_PERVO?LT|AMP_OFFSET|VLT_OFFSET)",
    r"BRD_SERIAL_NUM",
    # PX4
    r"CAL_(ACC|GYRO|MAG|BARO)\d\w+|TC_[AGBM]\d\w+|SENS_(BOARD_._OFF|DPRES_OFF)|BAT\d?_(V_DIV|A_PER_V)|EKF2_MAG_DECL",
    # Both: the transmitter's sticks
    r"RC\d+_(MIN|MAX|TRIM)",
)
_BOOKKEEPING = _any_of(
    # ArduPilot; another FORMAT_VERSION makes it wipe every parameter at the next boot.
    r"STAT_\w+|FORMAT_VERSION|SYSID_SW_(MREV|TYPE)|(MIS|CMD|FENCE|RALLY)_TOTAL|CMD_INDEX|LOG_LASTFILE|SYS_NUM_RESETS",
    r"BARO\d?_GND_(PRESS|TEMP)|GND_(ABS_PRESS\d?|TEMP)",
    # PX4
    r"LND_FLIGHT_T_(HI|LO)|COM_FLIGHT_UUID|SYS_(AUTOCONFIG|PARAM_VER|RESTART_TYPE)|_HASH_CHECK",
)
_SAFEGUARDS = _any_of(
    r"FS_(GCS_ENABLE|THR_ENABLE|OPTIONS)|BATT_(FS_(LOW|CRT)_ACT|(LOW|CRT)_VOLT)|FENCE_(ENABLE|ACTION|TYPE|ALT_MAX)",
    r"FENCE_(RADIUS|ALT_MIN|AUTOENABLE)",
    r"RTL_ALT(_M)?|FLTMODE(_CH|\d)|MAV_GCS_SYSID|SYSID_MYGCS|FS_GCS_TIMEOUT|BATT_MONITOR|FENCE_ALT_M(AX|IN)_TP|MAV_GCS_SYSID_HI",
    r"NAV_(DLL|RCL)_ACT|COM_((DLL|RCL)_EXCEPT|LOW_BAT_ACT|RC_IN_MODE)|GF_(ACTION|MAX_\w+)|RTL_RETURN_ALT",
    r"RC_MAP_(FLTMODE|KILL_SW)",
)
_UARTS = _any_of(
    r"SERIAL[1-9]_(BAUD|PROTOCOL|OPTIONS)|BRD_SER[1-9]_RTSCTS",
    r"SER_TEL\d_BAUD|MAV_\d_(CONFIG|FLOW_CTRL)",
)


def drives_motors_or_ports(name: str) -> bool:
    return re.fullmatch(_MOTORS_AND_PORTS, name) is not None


def is_calibration(name: str) -> bool:
    """Measured on one airframe, and wrong on another."""
    return re.fullmatch(_CALIBRATION, name) is not None


def is_bookkeeping(name: str) -> bool:
    """Counters and readings that the autopilot keeps for itself."""
    return re.fullmatch(_BOOKKEEPING, name) is not None


def configures_uart(name: str) -> bool:
    return re.fullmatch(_UARTS, name) is not None


def is_safeguard(name: str) -> bool:
    return re.fullmatch(_SAFEGUARDS, name) is not None
