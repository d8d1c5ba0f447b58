// What OpenMP's runtime would get wrong in a library if it were left to itself.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "platform/common/threads.h"

namespace ullm::platform {
namespace {

// The exit status of a child that returns what `check` says. A hang ends in SIGALRM.
int InChild(bool (*check)()) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

bool VisitsEachPartOnce() {
  std::vector<int> visits(18);
  parallel_for(9, [&](int i) { parallel_for(2, [&](int j) { ++visits[2 * i + j]; }); });
  return visits == std::vector(18, 1);
}

TEST(Team, RunsEveryPartOnceFromAnyThread) {
  ASSERT_EQ(StartThreads(3), 3);
  const std::jthread other([] { EXPECT_TRUE(VisitsEachPartOnce()); });
  EXPECT_TRUE(VisitsEachPartOnce());
}

TEST(Team, WorkersTakeNoSignals) {
  ASSERT_EQ(StartThreads(3), 3);
  std::vector<int> blocks(3);
  const auto look = [&](int share) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    blocks[share] = sigismember(&mask, SIGINT);
  };
  RunOnTeam(3, 3, true, CallPart<decltype(look)>, &look);
  EXPECT_EQ(blocks, (std::vector{0, 1, 1}));
}

TEST(Team, AForkedChildRunsAlone) {
  ASSERT_EQ(StartThreads(3), 3);
  EXPECT_EQ(InChild(VisitsEachPartOnce), 0);
}

TEST(Team, SurvivesThreadsThatCannotBeCreated) {
  std::jthread([] {
    pthread_attr_t before;
    pthread_getattr_default_np(&before);
    pthread_attr_t huge;
    pthread_attr_init(&huge);
    pthread_attr_setstacksize(&huge, SIZE_MAX - (size_t{1} << 24) + 1);
    pthread_setattr_default_np(&huge);
    EXPECT_EQ(StartTeam(4), 1);
    EXPECT_TRUE(VisitsEachPartOnce());
    pthread_setattr_default_np(&before);
    pthread_attr_destroy(&huge);
    pthread_attr_destroy(&before);
  }).join();
}

}  // namespace
}  // namespace ullm::platform
