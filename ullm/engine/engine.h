// The one front end, under the program, the server and the C API.
#ifndef ULLM_ENGINE_ENGINE_H_
#define ULLM_ENGINE_ENGINE_H_

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ullm/chat/window.h"
#include "ullm/engine/loaded_model.h"
#include "ullm/generate/draft/speculator.h"
#include "ullm/generate/request.h"
#include "ullm/generate/sampler.h"
#include "ullm/model/session.h"

namespace ullm {

// Guesses always come from the context, and from `model` too if there is one.
struct DraftOptions {
  size_t tokens = kDefaultDraftTokens;  // The most in a pass. 0 turns guessing off.
  std::shared_ptr<const LoadedModel> model = nullptr;
};

// One KV cache on a model, and the two things that can be asked of it. Each request gives its whole
// text, and only what the cache lacks is read.
class Engine {
 public:
  Engine(std::shared_ptr<const LoadedModel> loaded, const SessionOptions& options,
         const DraftOptions& draft = {});

  // `text` as a prompt. One that does not fit is an Error, and a huge one is not encoded first.
  std::vector<Token> EncodePrompt(std::string_view text) const;

  // Continues a prompt that EncodePrompt() gave.
  Outcome Complete(std::span<const Token> prompt, const Request& request);

  // Chooses how messages are written out. Until then, it is as the model's template says. A name or
  // a template that is unknown is an Error, and changes nothing.
  void SetLayout(const ChatOptions& options);

  // Answers the last of `messages`. When they outgrow the context the oldest turns leave it, and
  // the system message stays. A last message that cannot fit is an Error, and changes nothing.
  Outcome Reply(std::span<const Message> messages, const Request& request);

  // Reads at most `most` of the tokens that the reply to a next message will need, if that message
  // begins with `start`. Returns whether more are left.
  bool ReadAhead(std::span<const Message> messages, std::string_view start, size_t most,
                 const Callbacks& callbacks);

  // How many of a request's tokens the cache holds already.
  size_t Cached(std::span<const Token> prompt) const;
  size_t Cached(std::span<const Message> messages);

  const ChatLayout& layout();
  const ChatWindow& window();  // Of the last conversation, its reply included.
  Session& session() { return session_; }
  const Session& session() const { return session_; }
  const LoadedModel& loaded() const { return *loaded_; }

 private:
  void MakeRoom(size_t room, const Callbacks& callbacks);
  void KeepExactTokens();

  std::shared_ptr<const LoadedModel> loaded_;
  std::shared_ptr<const LoadedModel> draft_;
  Session session_;
  Speculator speculator_;
  std::unique_ptr<const ChatLayout> layout_;
  std::optional<ChatWindow> window_;
};

}  // namespace ullm

#endif  // ULLM_ENGINE_ENGINE_H_
