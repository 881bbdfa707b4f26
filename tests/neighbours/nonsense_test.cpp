// Processes that break the protocol, are of another release, or are another user's.

#include <poll.h>

#include "neighbours/street.hpp"
#include "neighbours/wire.hpp"

namespace snug {
namespace {

using neighbours::Answer;
using neighbours::Question;

constexpr uid_t nobody = 65534;

void become(uid_t user) {
  require(seteuid(user) == 0, "seteuid failed");
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // The change has cleared it.
}

bool can_become_nobody() {
  Child<int> child([] { return 0; });
  return geteuid() == 0 && child.run([](int) { become(nobody); }).empty();
}

Answer offering(std::size_t cache) {
  Answer answer;
  answer.identity = {SharedCard::identity};
  answer.figures.held = answer.offer.cache = cache;
  return answer;
}

// ---- Answers ----

struct Lie {
  const char* name;
  // For each question in turn. With nothing, the caller is kept waiting.
  std::optional<std::string> (*answer)(unsigned turn);
  std::size_t attached = 0;
};
std::ostream& operator<<(std::ostream& out, const Lie& lie) {
  return out << lie.name;
}
using Said = std::optional<std::string>;

class Liars : public Street {
 protected:
  void TearDown() override {
    liar.reset();
    Street::TearDown();
  }

  void let_in(Lie lie, uid_t user = geteuid()) {
    tally->listens = false;
    tally->questions = 0;
    liar.reset();
    liar = std::make_unique<Stranger>();
    liar->start([lie, user, seen = tally.get()](auto&) {
      const std::string name = neighbours::new_socket_for(SharedCard::identity);
      become(user);
      const Descriptor listener = listen_as(name);
      seen->listens = true;
      std::vector<Descriptor> waiting;
      for (pollfd watched{listener.get(), POLLIN}; poll(&watched, 1, -1) > 0;) {
        Descriptor caller(accept(listener.get(), nullptr, nullptr), "accept");
        if (wire::receive(caller).empty()) continue;
        if (const Said said = lie.answer(seen->questions++)) {
          wire::send(caller, *said, lie.attached);
        } else {
          waiting.push_back(std::move(caller));
        }
      }
    });
    wait_until([&] { return tally->listens.load(); });
  }

  struct Tally {
    std::atomic<bool> listens = false;
    std::atomic<unsigned> questions = 0;
  };

  const std::shared_ptr<Tally> tally = make_shared_with_children<Tally>();
  std::unique_ptr<Stranger> liar;
};

const Lie next_release{"OfAnotherRelease", [](unsigned) -> Said {
                         Answer answer = offering(3 * gib);
                         ++answer.mark.back();
                         return wire::bytes_of(answer);
                       }};
const Lie silence{"Silent", [](unsigned) -> Said { return {}; }};
const Lie no_offer{"NoOffer", [](unsigned) -> Said { return wire::bytes_of(offering(0)); }};

const std::array lies{
    next_release,
    Lie{"Empty", [](unsigned) -> Said { return ""; }},
    Lie{"Short", [](unsigned) -> Said { return wire::bytes_of(offering(gib)).substr(0, 700); }},
    Lie{"Huge",
        [](unsigned) -> Said { return wire::bytes_of(offering(gib)) + wire::noise(100'000, 1); }},
    Lie{"Random", [](unsigned turn) -> Said { return wire::noise(sizeof(Answer), turn); }},
    Lie{"RandomAfterASoundStart",
        [](unsigned turn) -> Said {
          constexpr std::size_t start = offsetof(Answer, device_name);
          return wire::bytes_of(offering(0)).substr(0, start) +
                 wire::noise(sizeof(Answer) - start, turn);
        }},
    Lie{"AbsurdNumbers",
        [](unsigned) -> Said {
          Answer answer = offering(unlimited);
          answer.offer.under_way = answer.samples = unlimited;
          return wire::bytes_of(answer);
        }},
    Lie{"DescriptorsAttached", no_offer.answer, 100},
    Lie{"OffersAndGivesNothing",
        [](unsigned) -> Said { return wire::bytes_of(offering(max_bytes)); }},
    Lie{"PromisesForEver",
        [](unsigned turn) -> Said {
          Answer answer = offering(max_bytes);
          answer.offer.under_way = max_bytes;
          answer.figures.given = turn * gib;
          return wire::bytes_of(answer);
        }},
};

class EachLiar : public Liars, public testing::WithParamInterface<Lie> {};

TEST_P(EachLiar, NeitherHidesAnHonestNeighbourNorHoldsUpAFailure) {
  move_in(3 * gib);
  Resident& taker = move_in();
  let_in(GetParam());
  EXPECT_EQ(taker.allocate(2 * gib), "");
  EXPECT_GT(tally->questions, 0);
  EXPECT_TRUE(mentions(taker.allocate(3 * gib), "out of memory"));
}

INSTANTIATE_TEST_SUITE_P(Answers, EachLiar, testing::ValuesIn(lies),
                         [](const auto& each) { return each.param.name; });

TEST_F(Liars, OneOfAnotherReleaseIsNamedAsSuch) {
  ASSERT_EQ(move_in().allocate(3 * gib), "");
  let_in(next_release);
  const std::string message = move_in().allocate(2 * gib);
  EXPECT_TRUE(mentions(message, fmt::format("process {} ", liar->pid())));
  EXPECT_TRUE(mentions(message, "another release"));
}

TEST_F(Liars, OneThatSaysNothingIsWaitedForOnlyOnce) {
  ASSERT_EQ(move_in().allocate(3 * gib), "");
  Resident& taker = move_in();
  let_in(silence);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(mentions(taker.allocate(2 * gib), "does not answer"));
  EXPECT_EQ(tally->questions, 1);
}

TEST_F(Liars, AnotherUserIsNeitherAskedNorBelieved) {
  if (!can_become_nobody()) GTEST_SKIP() << "only root can act as another user";
  ASSERT_EQ(move_in().allocate(3 * gib), "");
  Resident& taker = move_in();
  for (const uid_t user : {geteuid(), nobody}) {
    let_in(no_offer, user);
    const std::string message = taker.allocate(2 * gib);
    EXPECT_TRUE(mentions(message, "out of memory"));
    EXPECT_EQ(bool{mentions(message, fmt::format("process {} ", liar->pid()))}, user != nobody);
    EXPECT_EQ(tally->questions > 0, user != nobody);
  }
}

// ---- Questions ----

using Pests = Street;

std::string only_socket() {
  const std::vector<std::string> sockets = neighbours::all_sockets();
  require(sockets.size() == 1, "there is not exactly one socket");
  return sockets.front();
}

std::string answer_to(const std::string& socket, const std::string& question,
                      std::size_t attached = 0) {
  const Descriptor line = wire::connect(socket);
  wire::send(line, question, attached);
  return wire::receive(line);
}

TEST_F(Pests, NonsenseGetsOnlyTheMarkBackAndTakesNothing) {
  const Resident& giver = move_in(3 * gib);
  const auto pester = [](auto&) {
    const Question greedy{.verb = Question::Verb::give_cache, .bytes = 3 * gib};
    const std::string sound = wire::bytes_of(greedy);
    Question newer = greedy;
    ++newer.mark.back();
    std::vector<std::string> questions{
        "",
        sound.substr(0, 1),
        sound.substr(0, sound.size() - 1),
        sound + wire::noise(100'000, 1),
        wire::bytes_of(newer),
        wire::bytes_of(Question{.verb = Question::Verb{1000}}),
        wire::bytes_of(Question{.verb = greedy.verb, .bytes = unlimited})};
    for (unsigned seed = 0; seed < 20; ++seed) {
      questions.push_back(wire::noise(sound.size(), seed));
      questions.push_back(sound.substr(0, 8) + wire::noise(sound.size() - 8, seed));
    }
    const std::string socket = only_socket();
    for (std::size_t i = 0; i < questions.size(); ++i) {
      for (const std::size_t attached : {0U, 3U, 100U}) {
        require(answer_to(socket, questions[i], attached) == wire::bytes_of(neighbours::mark),
                fmt::format("question {} got another answer", i));
      }
    }
    require(answer_to(socket, wire::bytes_of(Question{}), 100).size() == sizeof(Answer),
            "a sound question got no answer");
  };
  EXPECT_EQ(Stranger().run(pester), "");
  EXPECT_GT(giver.account.bytes, 3 * gib);
  EXPECT_EQ(move_in().allocate(2 * gib), "");
}

TEST_F(Pests, HundredsThatSayNothingOrNeverListenKeepNobodyOut) {
  Resident& giver = move_in(3 * gib);
  Child<std::vector<Descriptor>> pest([] { return std::vector<Descriptor>(); });
  const auto crowd_in = [](std::vector<Descriptor>& lines) {
    const std::string socket = only_socket();
    for (int i = 0; i < 600; ++i) {
      lines.push_back(wire::connect(socket));
      if (i % 3 == 0) wire::send(lines.back(), wire::bytes_of(Question{}));
      if (i % 6 == 0) lines.pop_back();
    }
  };
  EXPECT_EQ(pest.run(crowd_in), "");
  EXPECT_EQ(move_in().allocate(2 * gib), "");
  EXPECT_EQ(
      giver.run([](Job&) { require(entries_in("/proc/self/fd") < 100, "it keeps them all"); }), "");
}

TEST_F(Pests, AnotherUserGetsNeitherFiguresNorMemory) {
  if (!can_become_nobody()) GTEST_SKIP() << "only root can act as another user";
  const Resident& giver = move_in(3 * gib);
  for (const uid_t user : {nobody, geteuid()}) {
    const auto ask = [user](auto&) {
      const std::string socket = only_socket();
      become(user);
      std::size_t heard = 0;
      using enum Question::Verb;
      for (const Question::Verb verb : {figures, give_cache, trim})
        heard += answer_to(socket, wire::bytes_of(Question{.verb = verb, .bytes = gib})).size();
      return std::to_string(heard);
    };
    EXPECT_EQ(Stranger().run(ask), std::to_string(user == nobody ? 0 : 3 * sizeof(Answer)));
    EXPECT_EQ(giver.account.bytes > 3 * gib, user == nobody);
  }
}

}  // namespace
}  // namespace snug
