/* The chat page: what each of the user's actions does. */

import { byId, drawIcons } from "../common/dom.js";
import { experts, modelId } from "../common/model.js";
import { announce, clearNotice, showError, showOffer } from "../common/notices.js";
import { streamReply } from "./completion.js";
import { Composer } from "./composer.js";
import * as conversation from "./conversation.js";
import { ExchangeView } from "./exchange.js";
import { Speedometer } from "./figures.js";
import { paced } from "./pace.js";
import { keepingEndInSight, scrollToEnd } from "./scroll.js";
import { offerExperts, requestFields, systemPrompt } from "./settings.js";

const turns = byId("turns");
const composer = new Composer({ onSend: ask, onStop: stop });
let exchanges = [];
let stopReply = null; /* set while a reply is under way */

function append(exchange) {
  const view = new ExchangeView(exchange, regenerate);
  exchanges.push(exchange);
  turns.append(view.element);
  return view;
}

function removeLast() {
  turns.lastChild.remove();
  return exchanges.pop();
}

function showAll(all) {
  exchanges = [];
  turns.replaceChildren();
  all.forEach(append);
  scrollToEnd();
}

/* Asked again with each message, since the first time may have failed. Gives the model's id. */
async function meetServer() {
  const id = await modelId();
  offerExperts(await experts());
  return id;
}

function stop() {
  stopReply?.();
}

/* Ends the last exchange. One that got no text is undone: the exchange that it was to replace
 * comes back, or else its question returns to the composer. */
function settle(view, replaced) {
  const { question, reply } = exchanges.at(-1);
  if (conversation.hasText(reply) || reply.usage) {
    keepingEndInSight(() => view.update());
    announce(view.spokenText);
  } else {
    removeLast();
    if (replaced) append(replaced);
    else composer.giveBack(question);
  }
  if (document.activeElement === byId("stop")) composer.focus();
  composer.busy = false;
  conversation.saveConversation(exchanges);
}

async function ask(question, replaced = null) {
  const exchange = conversation.newExchange(question);
  const view = append(exchange);
  const messages = conversation.toMessages(systemPrompt(), exchanges);
  const controller = new AbortController();
  const speedometer = new Speedometer();
  const redraw = paced(() => keepingEndInSight(() => view.update(speedometer.figures())));

  function end(finish) {
    controller.abort();
    stopReply = null;
    exchange.reply.finish = finish;
    settle(view, replaced);
  }

  stopReply = () => end("stopped");
  composer.busy = true;
  composer.focus();
  clearNotice();
  announce("Writing a reply.");
  scrollToEnd();
  try {
    const request = { model: await meetServer(), messages, ...requestFields() };
    const finish = await streamReply(request, exchange.reply, controller.signal, () => {
      speedometer.count();
      redraw();
    });
    end(finish);
  } catch (error) {
    if (controller.signal.aborted) return;
    end("failed");
    keepingEndInSight(() => showError(error.message));
  }
}

function regenerate() {
  const replaced = removeLast();
  ask(replaced.question, replaced);
}

function replaceConversation(all) {
  showAll(all);
  conversation.saveConversation(all);
  composer.focus();
}

function startNewChat() {
  stop();
  const cleared = exchanges;
  replaceConversation([]);
  if (cleared.length > 0)
    showOffer("The last chat was cleared.", "Undo", () => replaceConversation(cleared));
}

byId("new-chat").addEventListener("click", startNewChat);
for (const example of byId("examples").children)
  example.addEventListener("click", () => ask(example.textContent));
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing && !event.target.closest("dialog")) stop();
});
/* Some browsers break off requests before `pagehide`, and phones send no `beforeunload`. */
for (const leaving of ["beforeunload", "pagehide"]) addEventListener(leaving, stop);
conversation.watchConversation(() => stopReply || showAll(conversation.loadConversation()));

drawIcons();
showAll(conversation.loadConversation());
composer.focus();
meetServer().catch((error) => showError(error.message));
