// Learns a shortlist and phrases from a model's own replies.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "ullm/model/random_checkpoint.h"
#include "ullm/quantize/calibration.h"
#include "ullm/tensor/encode.h"

namespace ullm {
namespace {

constexpr size_t kTokensForAListedRow = 12;
constexpr size_t kSmallestVocabulary = 8192;
constexpr size_t kQuestionTokens = 24;
constexpr size_t kReplyTokens = 192;

// The model finishes each of these in many ways, and then answers.
constexpr std::string_view kQuestionOpenings[] = {"How do I",
                                                  "What is the",
                                                  "Write a Python function that",
                                                  "Why do",
                                                  "¿Cuál es",
                                                  "Can you explain",
                                                  "What are some",
                                                  "Tell me about",
                                                  "Warum ist",
                                                  "I need help with",
                                                  "Who was",
                                                  "Write a short",
                                                  "How does",
                                                  "Pourquoi les",
                                                  "What's the difference between",
                                                  "Give me",
                                                  "In JavaScript, how do I",
                                                  "Should I",
                                                  "Как",
                                                  "What are the",
                                                  "Describe",
                                                  "My",
                                                  "Qual è",
                                                  "How can I",
                                                  "Is it",
                                                  "Write a C program that",
                                                  "What happens",
                                                  "请",
                                                  "I'm planning",
                                                  "What should I",
                                                  "Which",
                                                  "Hi! I",
                                                  "Por que",
                                                  "Explain how",
                                                  "Why is",
                                                  "How many",
                                                  "日本の"};

// Empty if the model has no template, or one that fails.
std::vector<Token> AskInChat(const Tokenizer& tokenizer, const std::string& question) {
  constexpr size_t kAmpleContext = 4096;
  if (tokenizer.vocabulary().chat_template.empty()) return {};
  try {
    return Prompt(tokenizer, {{{kUserRole, question}}}, kAmpleContext).tokens;
  } catch (const Error&) {
    return {};
  }
}

// One question and its reply. A model that cannot chat only continues the opening.
class Exchange {
 public:
  Exchange(const Tokenizer& tokenizer, const RunPlan& plan, size_t number)
      : tokenizer_(&tokenizer),
        plan_(&plan),
        question_(kQuestionOpenings[number % std::size(kQuestionOpenings)]),
        tokens_(AskInChat(tokenizer, question_)),
        sampler_({.top_k = 40, .top_p = 1, .seed = (number + 1) * 0x9e3779b97f4a7c15},
                 *plan.kernels) {
    tokens_.resize(SharedPrefix(tokens_, AskInChat(tokenizer, question_ + " 1")));
    if (tokens_.empty()) BeginReply();
    Begin();
  }

  std::span<const Token> tokens() const { return tokens_; }
  bool is_reply() const { return is_reply_; }

  // Samples the next token. Returns false once the reply has ended.
  bool Continue(std::span<const float> logits) {
    const Token token = sampler_.Sample(logits, written());
    const bool ends = EndsText(*tokenizer_, token) || tokens_.size() == plan_->context;
    if (!ends) tokens_.push_back(token);
    if (is_reply_) return !ends && written().size() < kReplyTokens;

    const std::string text = tokenizer_->Decode(written(), false);
    if (ends || written().size() == kQuestionTokens ||
        text.find_first_of("?\n") != std::string::npos ||
        (written().size() >= 4 && text.ends_with('.'))) {
      question_ += text;
      BeginReply();
      Begin();
    }
    return true;
  }

 private:
  std::span<const Token> written() const { return tokens().subspan(start_); }

  void Begin() {
    start_ = std::min(tokens_.size(), plan_->context);
    tokens_.resize(start_);
  }

  void BeginReply() {
    tokens_ = AskInChat(*tokenizer_, question_);
    if (tokens_.empty()) tokens_ = EncodePrompt(*tokenizer_, question_);
    SamplerOptions sampling = kChatSampling;
    sampling.seed = sampler_.options().seed + 1;
    sampler_ = Sampler(sampling, *plan_->kernels);
    is_reply_ = true;
  }

  const Tokenizer* tokenizer_;
  const RunPlan* plan_;
  std::string question_;
  std::vector<Token> tokens_;
  Sampler sampler_;
  size_t start_ = 0;  // Of the tokens that the model wrote.
  bool is_reply_ = false;
};

// What followed each phrase, by its hash and then the token.
using PhraseCounts = std::map<std::pair<uint32_t, uint32_t>, float>;

// The likeliest few tokens share the count, which learns more from a text than its own tokens do.
void CountPhrases(std::span<const Token> text, std::span<const LogProbability> likeliest,
                  PhraseCounts& counts) {
  float total = 0;
  for (const LogProbability& next : likeliest) total += std::exp(next.value);
  const std::vector<uint32_t> hashes = Phrase::HashesAtEnd(text);
  for (const LogProbability& next : likeliest) {
    float share = std::exp(next.value) / total;
    if (share <= 0.1F) continue;
    // As in Kneser-Ney smoothing, a shorter phrase learns mostly what the longer ones did not know.
    for (size_t i = hashes.size(); i-- > 0;) {
      float& count = counts[{hashes[i], next.token}];
      share /= 1 + std::exchange(count, count + share);
    }
  }
}

// Keeps the commonest tokens after each phrase, and then the `most` commonest of all those.
std::vector<Phrase> ChoosePhrases(const PhraseCounts& counts, size_t most) {
  constexpr size_t kTokensForAPhrase = 4;
  const auto units = [](float count) { return static_cast<uint16_t>(std::min(count, 65535.0F)); };
  std::vector<Phrase> phrases;
  for (auto next = counts.begin(); next != counts.end();) {
    std::vector<Phrase> run;
    for (const uint32_t hash = next->first.first; next != counts.end() && next->first.first == hash;
         ++next) {
      run.push_back({hash, next->first.second, units(next->second / Phrase::kUnit + 0.5F)});
    }
    std::ranges::stable_sort(run, std::greater(), &Phrase::count);
    for (; run.size() > kTokensForAPhrase + 1; run.pop_back()) {
      Phrase& rest = run[kTokensForAPhrase];
      rest = {rest.hash, UINT32_MAX, units(static_cast<float>(rest.count + run.back().count))};
    }
    phrases.insert(phrases.end(), run.begin(), run.end());
  }
  std::ranges::stable_sort(phrases, std::greater(), &Phrase::count);
  phrases.resize(std::min(phrases.size(), most));
  std::ranges::stable_sort(phrases, {}, &Phrase::hash);
  return phrases;
}

// Floats in rows that are contiguous, as MultiplyRows wants them.
struct Dense {
  Dense(size_t rows, size_t columns) : values(uint64_t{rows} * columns), width(columns) {}

  std::span<float> operator[](size_t row) const { return {values.data() + row * width, width}; }
  FloatRows rows() const { return {values.data(), values.size() / width, width}; }

  Buffer<float> values;
  size_t width;
};

// The mean and the covariance of a series of rows.
class Moments {
 public:
  Moments(const ThreadPool& pool, size_t width) : sums_(width), squares_(pool, width) {}

  void Add(float* row) {
    squares_.Add({row, 1, 0});
    for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += row[i];
  }

  std::pair<std::vector<float>, Dense> Finish() {
    squares_.Flush();
    const auto count = static_cast<float>(squares_.samples());
    std::vector<float> mean(sums_.size());
    Dense covariance(mean.size(), mean.size());
    for (size_t i = 0; i < mean.size(); ++i) mean[i] = static_cast<float>(sums_[i] / count);
    for (size_t i = 0; i < mean.size(); ++i) {
      for (size_t j = 0; j < mean.size(); ++j) {
        covariance[i][j] = squares_(i, j) / count - mean[i] * mean[j];
      }
    }
    return {std::move(mean), std::move(covariance)};
  }

 private:
  std::vector<double> sums_;
  Covariance squares_;
};

float Dot(std::span<const float> a, std::span<const float> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0F);
}

// The best estimate of the logits from `rank` linear functions of a hidden state. With S the
// states' covariance and G that of the classifier's rows W, the projection P holds the leading
// eigenvectors of G S, scaled so that P S P^T = I. The narrow copy is then W S P^T.
std::vector<std::byte> FitShortlist(const ThreadPool& pool, const Matrix& classifier,
                                    Moments& states, size_t rank,
                                    const std::function<void()>& poll) {
  constexpr size_t kIterations = 16;
  constexpr float kDamping = 0.5F;  // Other texts vary in directions that these replies do not.
  const size_t dim = classifier.columns;
  const auto multiply = [&](const Dense& left, const Dense& right, const Dense& out) {
    poll();
    MultiplyRows(pool, {0, 1}, left.rows(), right.rows(), out.values.data(), out.width);
  };

  const auto [mean, s] = states.Finish();
  float trace = 0;
  for (size_t i = 0; i < dim; ++i) trace += s[i][i];
  for (size_t i = 0; i < dim; ++i) s[i][i] += kDamping * trace / static_cast<float>(dim);

  const Dense rows(kTileRows, dim);
  Moments weights(pool, dim);
  for (size_t token = 0; token < classifier.rows; ++token) {
    if (token % kTileRows == 0) poll();
    DecodeRow(classifier, token, rows[0]);
    weights.Add(rows[0].data());
  }
  const auto [mean_row, g] = weights.Finish();

  // Subspace iteration, with Gram-Schmidt in the inner product of S.
  const Dense p(rank, dim);
  const Dense ps(rank, dim);
  Noise noise(1);
  for (float& value : ps.values.span()) value = noise.Between(-1, 1);
  for (size_t iteration = 0; iteration < kIterations; ++iteration) {
    multiply(ps, g, p);
    multiply(p, s, ps);
    for (size_t i = 0; i < rank; ++i) {
      for (size_t j = 0; j < i; ++j) {
        const float overlap = Dot(p[i], ps[j]);
        for (const Dense* m : {&p, &ps}) {
          pool.kernels().add_scaled((*m)[i].data(), (*m)[j].data(), -overlap, dim, (*m)[i].data());
        }
      }
      const float scale = Inverse(std::sqrt(std::max(Dot(p[i], ps[i]), 0.0F)));
      for (const Dense* m : {&p, &ps}) {
        for (float& value : (*m)[i]) value *= scale;
      }
    }
  }

  // A constant in the logits changes nothing, so the mean row is left out.
  const Dense narrow(kTileRows, rank);
  std::vector<float> bias;
  std::vector<std::byte> narrow_blocks;
  const auto encode = [](TensorType type, std::span<const float> values, auto& out) {
    const auto bytes = static_cast<size_t>(StorageBytes(type, values.size()));
    out.resize(out.size() + bytes);
    EncoderOf(type)(values, ByteOrder::kLittle, &out[out.size() - bytes]);
  };
  for (size_t first = 0; first < classifier.rows; first += kTileRows) {
    const size_t count = std::min(kTileRows, classifier.rows - first);
    for (size_t i = 0; i < count; ++i) {
      DecodeRow(classifier, first + i, rows[i]);
      pool.kernels().add_scaled(rows[i].data(), mean_row.data(), -1, dim, rows[i].data());
      bias.push_back(Dot(rows[i], mean));
    }
    multiply(rows, ps, narrow);
    encode(TensorType::kQ4_0, narrow.values.span().first(count * rank), narrow_blocks);
  }
  std::vector<std::byte> matrices;
  encode(TensorType::kF32, mean, matrices);
  encode(TensorType::kF16, p.values.span(), matrices);
  encode(TensorType::kF32, bias, matrices);
  matrices.insert(matrices.end(), narrow_blocks.begin(), narrow_blocks.end());
  return matrices;
}

}  // namespace

AccelerationPlan PlanAcceleration(const Shape& shape, uint64_t file_bytes, size_t tokens) {
  constexpr uint64_t kHeaderBytes = 128;  // With the GGUF's key and padding.
  constexpr uint64_t kMostPhrases = 400'000;
  size_t rank = std::min(shape.dim / 3, std::max<size_t>(shape.dim / 8, 192)) / 32 * 32;
  uint64_t bytes = StorageBytes(TensorType::kF32, shape.dim + shape.vocab) +
                   StorageBytes(TensorType::kF16, rank * shape.dim) +
                   StorageBytes(TensorType::kQ4_0, uint64_t{shape.vocab} * rank);
  if (rank == 0 || shape.dim % kRowGroup != 0 || shape.vocab < kSmallestVocabulary ||
      bytes > file_bytes * 13 / 100) {
    rank = bytes = 0;
  }
  bytes += kHeaderBytes;
  const uint64_t room = std::max(file_bytes * 15 / 100, bytes) - bytes;
  const uint64_t phrases = std::min({room / Phrase::kBytes, uint64_t{tokens} * 5, kMostPhrases});
  return {tokens, rank, static_cast<size_t>(phrases), bytes + phrases * Phrase::kBytes};
}

std::vector<std::byte> LearnAcceleration(const LoadedModel& loaded, RunOptions options,
                                         const AccelerationPlan& plan,
                                         const WorkProgress& on_progress) {
  const Shape& shape = loaded.model.shape();
  options.context = std::min(
      shape.context, AskInChat(loaded.tokenizer, "?").size() + 2 * kQuestionTokens + kReplyTokens);
  Transformer transformer(loaded.model, options);
  const ThreadPool& pool = transformer.pool();

  const size_t count = CountTogether(transformer.plan(), plan.tokens / kReplyTokens);
  std::vector<Exchange> exchanges;
  size_t begun = 0;
  while (begun < count) exchanges.emplace_back(loaded.tokenizer, transformer.plan(), begun++);

  PhraseCounts counts;
  Moments states(pool, shape.dim);
  std::vector<KvCache> caches;
  for (size_t done = 0; done < plan.tokens; on_progress(std::min(done, plan.tokens), plan.tokens)) {
    ContinueTogether(transformer, caches, exchanges, [&](size_t i, std::span<const float> logits) {
      Exchange& exchange = exchanges[i];
      if (exchange.is_reply()) {
        const auto likeliest = LogProbabilities(pool.kernels(), logits, 0, 4);
        CountPhrases(exchange.tokens(), std::span(likeliest).subspan(1), counts);
        if (plan.rank > 0) states.Add(transformer.rows(MatrixInput::kClassifier)[i]);
        ++done;
      }
      if (!exchange.Continue(logits)) exchange = {loaded.tokenizer, transformer.plan(), begun++};
    });
  }

  std::vector<std::byte> matrices;
  if (plan.rank > 0) {
    matrices = FitShortlist(pool, loaded.model.checkpoint().classifier, states, plan.rank,
                            [&] { on_progress(plan.tokens, plan.tokens); });
  }
  return WriteAcceleration(plan.rank, shape.vocab / kTokensForAListedRow, matrices,
                           ChoosePhrases(counts, plan.phrases));
}

}  // namespace ullm
