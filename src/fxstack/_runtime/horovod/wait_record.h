// How long this rank has waited in collectives, kept where its wrapper can read it while the rank hangs.
// launch/waiting.py is the reader. C++11, for Horovod 0.19.
#ifndef FXSTACK_WAIT_RECORD_H
#define FXSTACK_WAIT_RECORD_H

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>

namespace fxstack {

// A rank computes while its first gradients travel. So it waits only from its last submission until none
// is pending.
class WaitRecord {
 public:
  static void change_pending(int by) {
    static WaitRecord* const own = new WaitRecord;  // never destroyed, since entries may outlive main
    if (own->fields_) own->change(by);
  }

 private:
  struct Fields {
    int64_t pid, pending, completed, waited_ns, measured_ns;
  };

  WaitRecord() {
    const char* path = std::getenv("HOROVOD_WAIT_RECORD");
    const int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0) return;
    if (lseek(file, 0, SEEK_END) == static_cast<off_t>(sizeof(Fields))) {
      void* memory = mmap(nullptr, sizeof(Fields), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
      if (memory != MAP_FAILED) fields_ = static_cast<Fields*>(memory);
    }
    close(file);
    if (!fields_) return;
    fields_->pid = getpid();
    fields_->pending = 0;  // an earlier program of this rank may have died while it waited
  }

  void change(int by) {
    std::lock_guard<std::mutex> lock(mutex_);
    const int64_t now = std::chrono::duration_cast<std::chrono::nanoseconds>(
                            std::chrono::steady_clock::now().time_since_epoch()).count();
    fields_->pending += by;
    if (by > 0) {
      submitted_at_ = now;
      return;
    }
    ++fields_->completed;
    if (fields_->pending > 0) return;
    if (idle_since_) {  // the first wait only shows which rank started first
      fields_->waited_ns += now - submitted_at_;
      fields_->measured_ns += now - idle_since_;
    }
    idle_since_ = now;
  }

  Fields* fields_ = nullptr;
  std::mutex mutex_;
  int64_t submitted_at_ = 0, idle_since_ = 0;
};

// A member of each collective's entry. Horovod moves and copies entries, and the last one ends the wait.
class Pending {
  struct Token {
    Token() { WaitRecord::change_pending(1); }
    ~Token() { WaitRecord::change_pending(-1); }
  };
  std::shared_ptr<Token> token_ = std::make_shared<Token>();
};

}  // namespace fxstack

#endif
