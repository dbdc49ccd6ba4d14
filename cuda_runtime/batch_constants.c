/* Builds the kernels' look-up tables; kernels/cuda/jobs.h draws their entries. */
#include "cuda_runtime/batch.h"

#include "kernels/cuda/jobs.h"

static uint32_t
reverse_context(uint32_t context)
{
	return (context & 1) << 2 | (context & 2) | context >> 2;
}

/* What a quad adds to the context of the one to its right. */
static uint32_t
context_share(const Htj2kCodeword *code)
{
	if (code->table == 0)
		return ((code->rho & 3) != 0) | (code->rho >> 2) << 1;
	return ((code->rho & 12) != 0) << 1;
}

static void
write_cxtvlc(Htj2kVlcTables *tables, const Htj2kCodeword *code)
{
	uint32_t record = (code->rho & (~code->e_k | code->e_1)) | code->e_k << 4;
	uint32_t lower = (code->rho & 2) << 1 | code->rho >> 3;
	int table = code->table ? HTJ2K_VLC_LATER_ROWS : HTJ2K_VLC_FIRST_ROW;
	uint32_t entry = code->length | code->u_off * HTJ2K_VLC_U_OFF |
		reverse_context(context_share(code)) << HTJ2K_VLC_CONTEXT_SHIFT |
		record << HTJ2K_VLC_RECORD_SHIFT | lower << HTJ2K_VLC_LOWER_SHIFT;

	for (unsigned bits = code->codeword; bits < 128; bits += 1U << code->length)
		tables->cxtvlc[table][reverse_context(code->context)][bits] = entry;
}

typedef struct {
	uint32_t length, base, suffix_length;
} Prefix;

static Prefix
read_prefix(uint32_t bits)
{
	if (bits & 1)
		return (Prefix){ 1, 1, 0 };
	if (bits & 2)
		return (Prefix){ 2, 2, 0 };
	return bits & 4 ? (Prefix){ 3, 3, 1 } : (Prefix){ 3, 5, 5 };
}

static void
write_uvlc(Htj2kVlcTables *tables, uint32_t mode, uint32_t bits)
{
	uint32_t u_off = MIN(mode, HTJ2K_UVLC_BOTH), bias = mode == HTJ2K_UVLC_MEL_1 ? 2 : 0;
	Prefix a = u_off & 1 ? read_prefix(bits) : (Prefix){ 0 };
	Prefix b = u_off & 2 ? read_prefix(bits >> a.length) : (Prefix){ 0 };

	if (mode == HTJ2K_UVLC_MEL_0 && a.base > 2)
		b = (Prefix){ 1, 1 + (bits >> a.length & 1), 0 };

	uint32_t start_a = a.length + b.length, start_b = start_a + a.suffix_length;
	uint32_t turn_a = (start_a + HTJ2K_VLC_LAG - HTJ2K_UVLC_A_SHIFT) % 32;
	uint32_t turn_b = (start_b + HTJ2K_VLC_LAG - HTJ2K_UVLC_B_SHIFT) % 32;

	tables->uvlc_prefixes[mode][bits] = (start_b + b.suffix_length) |
		(a.base + bias) << HTJ2K_UVLC_A_SHIFT | turn_a << HTJ2K_UVLC_TURN_SHIFT |
		(b.base + bias) << HTJ2K_UVLC_B_SHIFT;
	tables->uvlc_suffixes[mode][bits] = turn_b |
		((1U << a.suffix_length) - 1) << HTJ2K_UVLC_A_SHIFT |
		((1U << b.suffix_length) - 1) << HTJ2K_UVLC_B_SHIFT;
}

static Htj2kMelStep
mel_step(int state, uint32_t bits)
{
	Htj2kMelStep step = { .state = (uint16_t) state };

	while (step.n_bits < HTJ2K_MEL_BITS) {
		int left = HTJ2K_MEL_BITS - 1 - step.n_bits, exponent = htj2k_mel_exponent(step.state);
		bool whole_run = bits >> left & 1;
		if (!whole_run && exponent > left)
			break;

		uint32_t longest = 1U << exponent;
		uint32_t n_symbols = whole_run ? longest : (bits >> (left - exponent)) % longest + 1;
		if (step.n_symbols + n_symbols > 32)
			break;

		step.n_symbols += n_symbols;
		step.n_bits += whole_run ? 1 : 1 + exponent;
		step.symbols |= (uint32_t) !whole_run << (step.n_symbols - 1);
		step.state = whole_run ? MIN(step.state + 1, HTJ2K_MEL_LAST_STATE) : MAX(step.state - 1, 0);
	}
	return step;
}

static uint16_t
sigprop_entry(uint32_t vacant, uint32_t candidates, uint32_t bits)
{
	uint32_t found = 0, used = 0;

	for (uint32_t sample = 1; sample < 16; sample <<= 1)
		if (sample & vacant & (candidates | found << 1) && bits >> used++ & 1)
			found |= sample;
	return (uint16_t) (used | ((found | found << 1 | found >> 1) & 15) << 5 | found << 12);
}

size_t
htj2k_batch_constant_bytes(void)
{
	return sizeof(Htj2kConstants);
}

void
htj2k_batch_write_constants(void *constants)
{
	Htj2kConstants *all = memset(constants, 0, sizeof *all);

	for (int i = 0; i < HTJ2K_N_CODEWORDS; i++)
		write_cxtvlc(&all->vlc, &htj2k_cxtvlc[i]);
	for (uint32_t mode = 0; mode < HTJ2K_UVLC_N_MODES; mode++)
		for (uint32_t bits = 0; bits < G_N_ELEMENTS(all->vlc.uvlc_prefixes[0]); bits++)
			write_uvlc(&all->vlc, mode, bits);
	for (int state = 0; state <= HTJ2K_MEL_LAST_STATE; state++)
		for (uint32_t bits = 0; bits < G_N_ELEMENTS(all->mel.steps[0]); bits++)
			all->mel.steps[state][bits] = mel_step(state, bits);
	for (uint32_t i = 0; i < G_N_ELEMENTS(all->sigprop.columns); i++)
		all->sigprop.columns[i] = sigprop_entry(i >> 8, i >> 4 & 15, i & 15);
}
