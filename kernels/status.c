#include "kernels/status.h"

const char *
htj2k_status_describe(unsigned status)
{
	static const char *const causes[] = {
		[HTJ2K_STATUS_UNWRITTEN] = "no kernel wrote its status",
		[HTJ2K_STATUS_OK] = "no fault",
		[HTJ2K_STATUS_TRUNCATED] = "its data is truncated",
		[HTJ2K_STATUS_SEGMENT] = "a segment length is out of range",
		[HTJ2K_STATUS_PLANES] = "it has more bit-planes than its subband",
		[HTJ2K_STATUS_SCUP] = "the cleanup suffix length Scup is out of range",
		[HTJ2K_STATUS_VLC_OVERRUN] = "the VLC stream runs past its end",
		[HTJ2K_STATUS_OUTSIDE] = "a significant sample lies outside the block",
		[HTJ2K_STATUS_EXPONENT] = "an exponent bound exceeds the block's bit-planes",
		[HTJ2K_STATUS_MAGSGN_OVERRUN] = "the MagSgn stream runs past its end",
		[HTJ2K_STATUS_MAGNITUDE] = "a magnitude exceeds the block's bit-planes",
		[HTJ2K_STATUS_SEGMENTATION] = "a segmentation symbol is wrong",
	};

	return status < sizeof causes / sizeof *causes ? causes[status] : "its status is unknown";
}
