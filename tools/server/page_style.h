// The page's style sheet, after Aqua and iChat.

#ifndef TOOLS_SERVER_PAGE_STYLE_H_
#define TOOLS_SERVER_PAGE_STYLE_H_

#include <string_view>

namespace ullm::server {

// Old browsers skip the declarations that they do not know, so a flat colour precedes each
// gradient. They get a page that scrolls as a whole. The @supports block makes it a window of fixed
// height, whose reversed column keeps the end of a growing reply in view.
inline constexpr std::string_view kStyle = R"(
body { margin: 0; padding: 20px 10px; color: #000; background: #3b6fb6;
  font: 13px/1.45 "Lucida Grande", "Lucida Sans Unicode", Geneva, Verdana, sans-serif; }
#window { max-width: 680px; margin: 0 auto; background: #fff; border: 1px solid #555;
  border-radius: 6px 6px 0 0; box-shadow: 0 12px 32px rgba(0, 0, 0, .5); }
h1 { margin: 0; padding: 3px 76px; font-size: 13px; font-weight: normal; text-align: center;
  position: relative; overflow: hidden; white-space: nowrap; text-overflow: ellipsis;
  background: #d8d8d8; background: linear-gradient(#f2f2f2, #c4c4c4);
  border-bottom: 1px solid #777; border-radius: 5px 5px 0 0; text-shadow: 0 1px #f4f4f4; }
#log { padding: 6px 16px 12px; }
.user { text-align: right; margin-left: 15%; }
.assistant { margin-right: 15%; }
.who { margin: 8px 10px 2px; font-size: 10px; color: #666; }
.bubble { display: inline-block; max-width: 100%; box-sizing: border-box; padding: 5px 13px;
  text-align: left; word-wrap: break-word; border: 1px solid #a8a8a8;
  -webkit-border-radius: 14px; border-radius: 14px; box-shadow: 0 1px 2px rgba(0, 0, 0, .3);
  background: #e9e9e9; background: linear-gradient(#fdfdfd, #e2e2e2 12px, #f3f3f3); }
.user .bubble { border-color: #5f93cf;
  background: #b5d7fb; background: linear-gradient(#e2f0ff, #9cc8f8 12px, #c9e6ff); }
.note { margin: 8px 10px 0; font-size: 11px; color: #666; }
h2 { margin: 6px 0 2px; font-size: 1.1em; }
ul, ol { margin: 4px 0; padding-left: 26px; }
pre, code { font: 11px/1.45 Monaco, "DejaVu Sans Mono", monospace; }
pre { margin: 6px 0; padding: 5px 8px; overflow: auto; background: #fff; border: 1px solid #bbb; }
form { margin: 0; }
#stop { margin-top: 8px; }
#compose { padding: 10px 14px; border-top: 1px solid #999; background: #ececec; }
.row { margin-bottom: 7px; }
label { display: block; font-size: 11px; color: #333; }
textarea { width: 98%; font: inherit; }
@supports (aspect-ratio: 1) {
  body { box-sizing: border-box; height: 100vh; height: 100dvh;
    background: radial-gradient(ellipse at 25% 0, #79aee8, #3b6fb6 50%, #1f4690); }
  #window { position: relative; box-sizing: border-box; height: 100%; padding-bottom: 140px;
    display: flex; flex-direction: column; }
  #lights, #lights::before, #lights::after { content: ""; position: absolute; top: 0; left: 21px;
    width: 13px; height: 13px; border-radius: 50%; box-shadow: inset 0 1px 2px #000a, 0 1px #fff9;
    background: radial-gradient(circle at 50% 85%, #fff9, #fff0 60%) #e0443e; }
  #lights { top: 6px; left: 9px; }
  #lights::before { background-color: #eeae2c; }
  #lights::after { left: 42px; background-color: #62b53b; }
  #scroll { flex: 1; min-height: 0; overflow-y: auto; display: flex;
    flex-direction: column-reverse; }
  #log { margin-bottom: auto; }
  #last { display: none; }
  .bubble:empty::after { content: "\2026"; }
  #compose, #stop { position: absolute; inset: auto 0 0; box-sizing: border-box; height: 140px;
    padding: 10px 14px; border-top: 1px solid #999; display: flex; flex-direction: column;
    justify-content: flex-end; background: repeating-linear-gradient(#f1f1f1 0 2px, #eaeaea 0 4px); }
  .row { display: flex; gap: 8px; }
  label { flex: 0 0 52px; padding-top: 5px; text-align: right; }
  textarea { box-sizing: border-box; height: 56px; padding: 3px 6px; resize: none;
    border: 1px solid #aaa; border-top-color: #777; box-shadow: inset 0 1px 2px #0003; }
  #system { height: 25px; font-size: 11px; }
  textarea:focus, input:focus-visible { outline: 0; box-shadow: 0 0 2px 2px #6aa3e5; }
  .buttons { display: flex; flex-direction: row-reverse; gap: 10px; }
  .buttons input { width: 78px; height: 22px; padding: 0; font: inherit; line-height: 1;
    border: 1px solid #777; border-radius: 11px; box-shadow: 0 1px 1px #0004;
    background: linear-gradient(#fff, #f0f0f0 45%, #dedede 50%, #fff); }
  .buttons .default, .buttons input:active { border-color: #2f4d9b;
    background: linear-gradient(#d9e8fb, #92bdf0 45%, #5b9fe9 50%, #b9ecff); }
}
)";

}  // namespace ullm::server

#endif  // TOOLS_SERVER_PAGE_STYLE_H_
