/* The kernels that the device needs beyond those which TensorFlow compiles on demand. */
#include "base/integer.h"
#include "graph/def/data_type.h"
#include "hosts/tensorflow/adapter.h"

/* TensorFlow keeps the int32 inputs of these in host memory, and then crashes if it compiles one of
 * them on demand. */
static const char *const calling_ops[] = {"PartitionedCall", "StatefulPartitionedCall",
                                          "StatelessWhile", "SymbolicGradient", "While"};

static void finish(TfKernelContext *context, TfStatus *status)
{
    if (tf.GetCode(status) != CODE_OK)
        tf.OpKernelContext_Failure(context, status);
    tf.DeleteStatus(status);
}

static void pass_through(void *kernel, TfKernelContext *context)
{
    (void)kernel;
    TfStatus *status = tf.NewStatus();
    TfTensor *tensor = NULL;
    tf.GetInput(context, 0, &tensor, status);
    if (tf.GetCode(status) == CODE_OK)
        tf.SetOutput(context, 0, tensor, status);
    tf.DeleteTensor(tensor);
    finish(context, status);
}

/* Stands in for an op that optimizer.c replaces, or that TensorFlow's own optimizers inline. */
static void refuse(void *kernel, TfKernelContext *context)
{
    (void)kernel;
    TfStatus *status = tf.NewStatus();
    tf.SetStatus(status, CODE_FAILED_PRECONDITION,
                 "this op runs on " DEVICE_TYPE " only by way of TensorFlow's graph optimizer and "
                 "its plugins. Turn them on, or use jit_compile=True");
    finish(context, status);
}

void TF_InitKernel(void)
{
    TfStatus *status = tf.NewStatus();

    /* TensorFlow takes an eager int32 tensor to be in host memory, whatever its device. If this op
     * put it in ours, a constant would hold garbage. */
    TfKernelBuilder *constant =
        tf.NewKernelBuilder("_EagerConst", DEVICE_TYPE, NULL, pass_through, NULL);
    tf.KernelBuilder_TypeConstraint(constant, "T", DATA_INT32, status);
    tf.KernelBuilder_HostMemory(constant, "input");
    tf.KernelBuilder_HostMemory(constant, "output");
    tf.KernelBuilder_Priority(constant, 1);
    tf.RegisterKernelBuilder("XlaExecEagerConst", constant, status);

    /* With no kernel, a launch would be placed on the CPU. */
    TfKernelBuilder *launch = tf.NewKernelBuilder("XlaLaunch", DEVICE_TYPE, NULL, refuse, NULL);
    tf.KernelBuilder_HostMemory(launch, "constants");
    tf.KernelBuilder_HostMemory(launch, "resources");
    tf.RegisterKernelBuilder("XlaExecLaunch", launch, status);

    for (int i = 0; i < COUNT_OF(calling_ops); i++) {
        TfKernelBuilder *call =
            tf.NewKernelBuilder(calling_ops[i], DEVICE_TYPE, NULL, refuse, NULL);
        tf.KernelBuilder_Priority(call, 1);
        tf.RegisterKernelBuilder("XlaExecCall", call, status);
    }

    tf.DeleteStatus(status);
}
