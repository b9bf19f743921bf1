/* The Python module: it checks each call against the kernel's signature, and runs it without the GIL.
   setup.py compiles it once for each instruction set, under the name BUILD. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <stdlib.h>

#include "kernel.h"

enum { CACHE_LINE = 64 };

Kernel *kernels;

void *scratch(Call *call, Size bytes) {
    void **block = calloc(1, bytes + 2 * CACHE_LINE);
    if (!block) longjmp(call->out_of_memory, 1);
    *block = call->allocations;
    call->allocations = block;
    return (void *)(((uintptr_t)(block + 1) + CACHE_LINE) & -(uintptr_t)CACHE_LINE);
}

static int starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

static int has_type(const Py_buffer *view, const char *type) {
    const char *format = view->format + (strchr("@=<", *view->format) != NULL);
    if (starts_with(type, "double[")) return !strcmp(format, "d");
    if (starts_with(type, "float[")) return !strcmp(format, "f");
    if (starts_with(type, "complex[")) return !strcmp(format, "Zf");
    return starts_with(type, "int64[") && view->itemsize == 8 && strchr("lq", *format);
}

static int has_axes(const Py_buffer *view, const char *axes, Call *call) {
    int axis = 0;
    for (; *axes != ']'; axes += 2, axis++) {
        if (axis == view->ndim) return 0;
        Size *length = &call->length[(int)axes[1]];
        if (*length < 0) *length = '0' <= axes[1] && axes[1] <= '9' ? axes[1] - '0' : view->shape[axis];
        if (*length != view->shape[axis]) return 0;
    }
    return axis == view->ndim;
}

/* Fill in the call, or set a Python error. The views that were taken must be released in either case. */
static int bind(const Kernel *kernel, PyObject *const *arguments, Size count, Call *call, Py_buffer *views) {
    const char *word = kernel->signature;
    Size index = 0;
    for (; *word && index < count; index++, word += strcspn(word, " "), word += *word == ' ') {
        if (starts_with(word, "number")) {
            call->number[index] = PyFloat_AsDouble(arguments[index]);
            if (PyErr_Occurred()) return 0;
            continue;
        }
        int flags = PyBUF_C_CONTIGUOUS | PyBUF_FORMAT;
        if (starts_with(word, "out ")) flags |= PyBUF_WRITABLE, word += strlen("out ");
        if (PyObject_GetBuffer(arguments[index], &views[index], flags)) return 0;
        if (!has_type(&views[index], word) || !has_axes(&views[index], strchr(word, '['), call)) break;
        call->array[index] = views[index].buf;
    }
    if (!*word && index == count) return 1;
    PyErr_Format(PyExc_TypeError, "argument %zd does not fit %s(%s)", index + 1, kernel->name, kernel->signature);
    return 0;
}

static int run(const Kernel *kernel, Call *call, double *answer) {
    if (setjmp(call->out_of_memory)) return 0;
    *answer = kernel->run(call);
    return 1;
}

static PyObject *call_kernel(PyObject *address, PyObject *const *arguments, Py_ssize_t count) {
    const Kernel *kernel = PyLong_AsVoidPtr(address);
    Py_buffer views[MAX_ARGUMENTS] = {0};
    PyObject *result = NULL;
    Call call = {0};
    memset(call.length, -1, sizeof call.length);
    if (bind(kernel, arguments, count, &call, views)) {
        double answer;
        PyThreadState *thread = PyEval_SaveThread();
        int finished = run(kernel, &call, &answer);
        for (void **block = call.allocations, **next; block; block = next) next = *block, free(block);
        PyEval_RestoreThread(thread);
        result = finished ? PyFloat_FromDouble(answer) : PyErr_NoMemory();
    }
    for (int index = 0; index < MAX_ARGUMENTS; index++) PyBuffer_Release(&views[index]);
    return result;
}

static PyObject *instruction_sets(PyObject *module, PyObject *nothing) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        int has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
        return Py_BuildValue(has_avx512 ? "(ss)" : "(s)", "avx2", "avx512");
    }
#endif
    return PyTuple_New(0);
}

#define QUOTED(name) #name
#define TEXT(name) QUOTED(name)
#define JOINED(left, right) left##right
#define INITIALISER(name) JOINED(PyInit_, name)

__attribute__((visibility("default"))) PyObject *INITIALISER(BUILD)(void) {
    static PyMethodDef plain[] = {{"instruction_sets", instruction_sets, METH_NOARGS}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, TEXT(BUILD), NULL, -1, plain};
    PyObject *module = PyModule_Create(&definition);
    for (Kernel *kernel = kernels; module && kernel; kernel = kernel->next) {
        PyMethodDef *method = malloc(sizeof *method); /* A module of C functions is never unloaded. */
        if (!method) return PyErr_NoMemory();
        *method = (PyMethodDef){kernel->name, (PyCFunction)call_kernel, METH_FASTCALL, kernel->signature};
        PyObject *address = PyLong_FromVoidPtr(kernel);
        PyObject *function = address ? PyCFunction_New(method, address) : NULL;
        if (PyModule_AddObjectRef(module, kernel->name, function)) Py_CLEAR(module);
        Py_XDECREF(address);
        Py_XDECREF(function);
    }
    return module;
}
