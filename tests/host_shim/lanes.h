// The 32 lanes of a warp as coroutines. Each runs until it ends or needs the others' registers.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <functional>

namespace shim {

class Warp {
 public:
  static constexpr int kLanes = 32;
  using Registers = std::array<float, 12>;

  // Calls work() as each lane, and enter(lane) whenever a lane starts or goes on.
  static void run(bool backwards, std::function<void(int)> enter, std::function<void()> work) {
    static const bool started = start();
    (void)started;
    work_ = work;
    for (Lane& lane : lanes_) lane.ended = false;
    for (round_ = 0; !lanes_[0].ended; ++round_) {
      for (int step = 0; step < kLanes; ++step) {
        current_ = backwards ? kLanes - 1 - step : step;
        enter(current_);
        jump(scheduler_, lanes_[current_].context);
      }
      for (const Lane& lane : lanes_) {
        if (lane.ended != lanes_[0].ended || (!lane.ended && lane.waits_at != lanes_[0].waits_at)) {
          std::fputs("the lanes of a warp diverged around a warp-wide instruction\n", stderr);
          std::abort();
        }
      }
    }
  }

  static int lane() { return current_; }

  // Waits for every lane to reach the same `instruction`, and returns what each offered.
  static const Registers* exchange(int instruction, const Registers& mine) {
    Registers* offered = offers_[round_ % 2];  // a lane that runs ahead writes to the other
    offered[current_] = mine;
    lanes_[current_].waits_at = instruction;
    jump(lanes_[current_].context, scheduler_);
    return offered;
  }

 private:
  using Context = void* [5];
  struct Lane {
    Context context;
    bool ended;
    int waits_at;
    alignas(16) char stack[1 << 17];
  };

  // swapcontext would make a system call at each of millions of switches.
  [[gnu::noipa, gnu::no_sanitize_address]] static void resume(Context to) {
    __builtin_longjmp(to, 1);
  }
  [[gnu::noipa, gnu::no_sanitize_address]] static void jump(Context from, Context to) {
    if (!__builtin_setjmp(from)) resume(to);
  }

  [[gnu::no_sanitize_address]] static void lane_main() {
    for (;;) {
      jump(lanes_[current_].context, scheduler_);
      work_();
      lanes_[current_].ended = true;
    }
  }

  [[gnu::noipa, gnu::no_sanitize_address]] static bool start() {
    for (current_ = 0; current_ < kLanes; ++current_) {
      static ucontext_t context;
      getcontext(&context);
      context.uc_stack = {lanes_[current_].stack, 0, sizeof(Lane::stack)};
      makecontext(&context, lane_main, 0);
      if (!__builtin_setjmp(scheduler_)) setcontext(&context);
    }
    return true;
  }

  static inline Lane lanes_[kLanes];
  static inline Registers offers_[2][kLanes];
  static inline Context scheduler_;
  static inline std::function<void()> work_;
  static inline int current_, round_;
};

}  // namespace shim
