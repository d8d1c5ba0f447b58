// The chat page. It needs no scripts: each button posts a form, which is redirected to a page that
// arrives as the reply is written.

#ifndef TOOLS_SERVER_PAGE_PAGE_H_
#define TOOLS_SERVER_PAGE_PAGE_H_

#include <list>
#include <memory>
#include <string>
#include <string_view>

#include "tools/server/job.h"
#include "tools/server/page/html.h"

namespace ullm::server {

class Page {
 public:
  Page(std::string model_name, Task defaults);

  // Responds at once, or returns a job that will. Throws to refuse.
  std::unique_ptr<Job> Handle(const HttpRequest& request,
                              const std::shared_ptr<Connection>& connection);

  static HttpResponse Refusal(const HttpError& error);

 private:
  std::shared_ptr<Chat> Find(std::string_view id);
  std::shared_ptr<Chat> Create();
  HttpResponse Post(const Fields& form);
  std::unique_ptr<Job> Get(const HttpRequest& request,
                           const std::shared_ptr<Connection>& connection);

  Html html_;
  Task defaults_;
  std::list<std::shared_ptr<Chat>> chats_;  // The least recently used first.
};

}  // namespace ullm::server

#endif  // TOOLS_SERVER_PAGE_PAGE_H_
