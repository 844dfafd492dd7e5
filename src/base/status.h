/* How everything below src/r reports failure: a status, and a message for the user. */
#ifndef CLB_BASE_STATUS_H
#define CLB_BASE_STATUS_H

#define CLB_MUST_USE __attribute__((warn_unused_result))

/* Each status becomes the R condition class that clb_status_name() gives. */
typedef enum {
  CLB_OK = 0,
  CLB_BAD_INPUT,
  CLB_IMPROPER,  /* the posterior does not exist */
  CLB_NUMERICAL, /* singular, not positive definite, or no finite density */
  CLB_NO_HOST_MEMORY,
  CLB_NO_DEVICE_MEMORY,
  CLB_NO_DEVICE, /* no loader, no such device, or unusable in this process */
  CLB_DEVICE_FAILED,
  CLB_BUILD_FAILED,
  CLB_ROUNDING,   /* single precision is too coarse for the job */
  CLB_INTERRUPTED /* R wants to jump (an interrupt, or an error in a callback): clean up */
} clb_status;

enum { CLB_MESSAGE_SIZE = 4096 };

typedef struct {
  char message[CLB_MESSAGE_SIZE];
} clb_error;

/* Words the failure, with its cause and remedy. */
void clb_describe(clb_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A macro, so that analysers see which status comes back. */
#define clb_fail(err, status, ...) (clb_describe(err, __VA_ARGS__), (status))

const char *clb_status_name(clb_status status);

#define CLB_TRY(call)                    \
  do {                                   \
    const clb_status tried_ = (call);    \
    if (tried_ != CLB_OK) return tried_; \
  } while (0)

#endif
