/* The double's streams and events. Work is queued, and done as late as the rules allow. */
#include <string.h>

#include "tests/driver_double/state.h"
#include "tests/host_kernels/launch.h"

/* An event reports that it is not ready this many times first. */
#define FRUITLESS_QUERIES 2

/* The first `count` operations that were ever queued on a stream. */
typedef struct {
	CUstream stream;
	uint64_t count;
} Point;

/* One of: a wait, a copy, a kernel. */
typedef struct Operation {
	Point awaited;

	void *to;
	const void *from;
	size_t size;

	CUfunction kernel;
	uint32_t grid[3], threads[3], shared_bytes;
	uint64_t argument[16];

	struct Operation *next;
} Operation;

struct CUstream_st {
	CUcontext context;
	Operation *first, *last;
	uint64_t queued, done;
};

struct CUevent_st {
	CUcontext context;
	unsigned flags;
	Point point;
	int queries;
};

static void
reach(Point point)
{
	while (point.stream && point.stream->done < point.count) {
		Operation *operation = point.stream->first;
		bool is_alive = point.stream->context->sticky == CUDA_SUCCESS;

		reach(operation->awaited);
		if (is_alive && operation->size)
			memcpy(operation->to, operation->from, operation->size);
		if (is_alive && operation->kernel && !double_drops_kernels())
			host_kernel_launch(operation->kernel->name, operation->grid, operation->threads,
				operation->shared_bytes, operation->argument);

		point.stream->first = operation->next;
		point.stream->done++;
		double_totals.queued_operations--;
		g_free(operation);
	}
}

static Point
end_of(CUstream stream)
{
	return (Point){ stream, stream->queued };
}

void
double_finish(CUcontext context)
{
	for (GList *link = context->streams; link; link = link->next)
		reach(end_of(link->data));
}

static CUresult
enqueue(CUstream stream, const Operation *operation)
{
	Operation *copy = g_memdup2(operation, sizeof *operation);

	g_assert(stream->context == double_current());
	*(stream->first ? &stream->last->next : &stream->first) = copy;
	stream->last = copy;
	stream->queued++;
	double_totals.queued_operations++;
	return CUDA_SUCCESS;
}

CUresult
cuStreamCreate(CUstream *stream, unsigned flags)
{
	CUcontext context = double_current();

	BEGIN(cuStreamCreate, context);
	g_assert(context && flags == CU_STREAM_NON_BLOCKING);
	*stream = g_new0(struct CUstream_st, 1);
	(*stream)->context = context;
	context->streams = g_list_prepend(context->streams, *stream);
	double_totals.streams++;
	return double_end(CUDA_SUCCESS);
}

CUresult
cuStreamDestroy(CUstream stream)
{
	BEGIN(cuStreamDestroy, stream->context);
	reach(end_of(stream));
	stream->context->streams = g_list_remove(stream->context->streams, stream);
	g_free(stream);
	double_totals.streams--;
	return double_end(CUDA_SUCCESS);
}

CUresult
cuStreamSynchronize(CUstream stream)
{
	BEGIN(cuStreamSynchronize, stream->context);
	double_await_release();
	reach(end_of(stream));
	return double_end(stream->context->sticky);
}

CUresult
cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
	BEGIN(cuStreamWaitEvent, stream->context);
	return double_end(enqueue(stream, &(Operation){ .awaited = event->point }));
}

CUresult
cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
	BEGIN(cuMemcpyHtoDAsync, stream->context);
	g_assert(size > 0 && double_has_memory(stream->context, to, size, false));
	enqueue(stream, &(Operation){ .to = (void *) to, .from = from, .size = size });

	/* Pageable memory has been read by the time the call returns. */
	if (!double_has_memory(stream->context, (uintptr_t) from, size, true))
		reach(end_of(stream));
	return double_end(CUDA_SUCCESS);
}

CUresult
cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
	BEGIN(cuMemcpyDtoHAsync, stream->context);
	g_assert(size > 0 && double_has_memory(stream->context, from, size, false) &&
		double_has_memory(stream->context, (uintptr_t) to, size, true));
	return double_end(
		enqueue(stream, &(Operation){ .to = to, .from = (void *) from, .size = size }));
}

CUresult
cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
	unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
	CUstream stream, void **arguments, void **extra)
{
	Operation launch = { .kernel = kernel,
		.grid = { grid_x, grid_y, grid_z },
		.threads = { threads_x, threads_y, threads_z },
		.shared_bytes = shared_bytes };
	size_t argument_bytes = host_kernel_argument_bytes(kernel->name);

	BEGIN(cuLaunchKernel, stream->context);
	g_assert(kernel->context == stream->context && argument_bytes <= sizeof launch.argument);
	memcpy(launch.argument, arguments[0], argument_bytes);
	stream->context->launches++;
	return double_end(enqueue(stream, &launch));
}

CUresult
cuEventCreate(CUevent *event, unsigned flags)
{
	BEGIN(cuEventCreate, double_current());
	g_assert(double_current());
	*event = g_new(struct CUevent_st, 1);
	**event = (struct CUevent_st){ .context = double_current(), .flags = flags };
	double_totals.events++;
	return double_end(CUDA_SUCCESS);
}

CUresult
cuEventRecord(CUevent event, CUstream stream)
{
	BEGIN(cuEventRecord, stream->context);
	g_assert(event->context == stream->context);
	event->point = end_of(stream);
	event->queries = 0;
	return double_end(CUDA_SUCCESS);
}

static bool
is_done(CUevent event)
{
	return !event->point.stream || event->point.stream->done >= event->point.count;
}

CUresult
cuEventQuery(CUevent event)
{
	BEGIN(cuEventQuery, event->context);
	if (!double_is_held() && event->queries++ >= FRUITLESS_QUERIES)
		reach(event->point);
	return double_end(is_done(event) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY);
}

CUresult
cuEventSynchronize(CUevent event)
{
	BEGIN(cuEventSynchronize, event->context);
	g_assert(event->flags & CU_EVENT_BLOCKING_SYNC);
	double_await_release();
	reach(event->point);
	return double_end(event->context->sticky);
}

/* Every interval lasts a millisecond. */
CUresult
cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
	BEGIN(cuEventElapsedTime, end->context);
	if ((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING)
		return double_end(CUDA_ERROR_INVALID_HANDLE);
	*milliseconds = 1;
	return double_end(is_done(start) && is_done(end) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY);
}
