/* Before 8.15.4, libvips takes a pipeline's result once its last region is handed out, not once
 * that is done. An error in one of the last regions, which for a small image means any, is then
 * lost and the pixels pass as good.
 */
#pragma once

/* Makes the write or the operation that the calling worker serves fail in any case. Call it from a
 * generate function that is about to return an error.
 */
void htj2k_make_error_stick(void);
