// Names, prompts and errors are untrusted. They reach the page only as text nodes.

const REFRESH_MS = 3000;
const COLOURS = ["#14a38b", "#5b7fe8", "#eba93b", "#d9649a", "#8f6bdc", "#42aede", "#8fae3c", "#d9774a"];
const TONES = {
  active: "good", serving: "good",
  probation: "warn", canary: "warn", resting: "warn",
  quarantined: "bad", banned: "bad", flagged: "bad", refused: "bad",
};
const REASONS = {
  routed: "It has the best balance of expected quality and cost for this prompt.",
  unfamiliar: "The prompt is far from all evidence, so the best overall model takes it.",
  no_gain: "At this quality, routing does not beat one model on held-out evidence.",
  kept: "An earlier turn's model stays.",
};

const $ = id => document.getElementById(id);
const format = options => value => value == null ? "–" : value.toLocaleString("en", options);
const count = format({ notation: "compact", maximumSignificantDigits: 3 });
const percent = format({ style: "percent", maximumFractionDigits: 0 });
const decimal = digits => format({ minimumFractionDigits: digits, maximumFractionDigits: digits });
const cents = format({ style: "currency", currency: "USD" });
const fraction = format({ style: "currency", currency: "USD", maximumSignificantDigits: 2 });
const dollars = value => (value && Math.abs(value) < 0.1 ? fraction : cents)(value);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function styled(className, style) {
  const made = element("span", className);
  Object.assign(made.style, style);
  return made;
}

const pill = state => element("span", `pill ${TONES[state] ?? "muted"}`, state);
const note = text => text ? element("small", "", text) : "";
const gauge = (from, to) =>
  element("span", "gauge", styled("", { left: `${100 * from}%`, width: `${100 * (to - from)}%` }));

// A column is [heading, class, row => content].
function table(columns, rows, whenEmpty) {
  if (!rows.length) return element("p", "muted", whenEmpty);
  const head = element("tr", "", ...columns.map(([heading, kind]) => element("th", kind, heading)));
  const body = rows.map(row => element("tr", row.highlight ? "chosen" : "",
    ...columns.map(([, kind, content]) => element("td", kind, ...[content(row)].flat()))));
  return element("table", "", element("thead", "", head), element("tbody", "", ...body));
}

async function ask(path, body) {
  const key = sessionStorage.getItem("key");
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: key ? { authorization: `Bearer ${key}` } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error.message), { status: response.status });
  return reply;
}

function showTiles({ requests, failures, savings, spend, score, scored, drift }) {
  const tile = (title, figure, detail, tone = "") => element("div", "card",
    element("span", "muted", title), element("strong", tone, figure), element("small", "", detail));
  const saved = savings.baseline - savings.estimated;
  const against = savings.shadow ? "the models asked for" : "the best model";
  $("tiles").replaceChildren(
    tile("Requests", count(requests), `${count(failures)} failed`),
    tile(savings.shadow ? "Would save (shadow mode)" : "Estimated savings",
      percent(savings.baseline ? saved / savings.baseline : null),
      `${dollars(saved)} against ${against}`, saved > 0 ? "good" : ""),
    tile("Spend", dollars(spend), "on answers that Assay saw"),
    tile("Mean score", decimal(1)(score), `out of 10, from ${count(scored)} answers`),
    tile("Drift", decimal(2)(drift), drift == null ? "too little traffic to say" : "from the training mix, 0 to 1"),
  );
}

function showModels(models) {
  const rows = models.map((row, place) => ({ ...row, background: COLOURS[place % COLOURS.length] }));
  rows.sort((a, b) => b.chosen - a.chosen || b.answers - a.answers);
  const decisions = rows.reduce((sum, row) => sum + row.chosen, 0);
  $("shares").replaceChildren(...rows.filter(row => row.chosen)
    .map(({ chosen, background }) => styled("", { flex: chosen, background })));
  $("models").replaceChildren(table([
    ["Model", "text", ({ model, background }) => [styled("dot", { background }), model]],
    ["Chosen", "number", row => count(row.chosen)],
    ["Share", "number", row => percent(decisions ? row.chosen / decisions : null)],
    ["Answers", "number", row => count(row.answers)],
    ["Tokens", "number", row => count(row.tokens)],
    ["First token", "number", row => row.first_token == null ? "–" : `${decimal(0)(row.first_token * 1000)} ms`],
    ["Spend", "number", row => dollars(row.spend)],
  ], rows, "Nothing has been routed yet. Try a prompt."));
}

function showNodes(nodes) {
  const states = row => [row.state, row.flagged && "flagged", row.resting && "resting"].filter(Boolean);
  $("nodes").replaceChildren(table([
    ["Node", "text", row => [row.node, note(row.model)]],
    ["State", "", row => [...states(row).flatMap(state => [pill(state), " "]), note(row.evidence)]],
    ["Reputation", "number", row => row.reputation == null ? "–" :
      [gauge(row.low / 10, row.high / 10), decimal(1)(row.reputation)]],
    ["Weight", "number", row => decimal(2)(row.weight)],
    ["In flight", "number", row => count(row.in_flight)],
    ["Answers", "number", row => count(row.answers)],
    ["Faults", "number", row => count(row.faults)],
  ], nodes, "No node is listed or registered, so this gateway only decides and scores."));
}

function showArtifacts(artifacts) {
  $("artifacts").replaceChildren(table([
    ["Kind", "", row => row.kind],
    ["Version", "text", row => [row.version, note(row.note)]],
    ["State", "", row => pill(row.state)],
  ], artifacts, "None is loaded."));
}

function explain({ model, baseline, reason, candidates, truncated }) {
  const [chosen, best] = [model, baseline].map(name => candidates.find(one => one.model === name));
  const sentences = [REASONS[reason] ?? reason];
  if (chosen !== best && best.cost > 0) {
    sentences.push(`Beside ${baseline}, the best single model, it should give ` +
      `${percent(chosen.quality / best.quality)} of the quality for ${percent(chosen.cost / best.cost)} of the cost.`);
  }
  if (truncated) sentences.push("Part of this long prompt went unread.");
  return sentences.join(" ");
}

function showDecision(decision) {
  const rows = decision.candidates.map(one => ({ ...one, highlight: one.model === decision.model }));
  rows.sort((a, b) => b.highlight - a.highlight || b.quality - a.quality);
  $("decision").replaceChildren(
    element("h3", "", decision.model),
    element("p", "", explain(decision)),
    element("div", "scroll", table([
      ["Candidate", "text", row => [row.model, note(row.excluded && `ruled out: ${row.excluded}`)]],
      ["Expected quality", "number", row => [gauge(0, row.quality), percent(row.quality)]],
      ["Cost of 1,000", "number", row => dollars(row.cost * 1000)],
      ["Evidence", "number", row => count(Math.round(row.evidence))],
    ], rows)),
  );
}

function lock(locked) {
  $("sign-in").hidden = !locked;
  document.querySelector("main").hidden = locked;
}

function setStatus(text, className) {
  Object.assign($("status"), { textContent: text, className });
}

async function refresh() {
  let state;
  try {
    state = await ask("dashboard/overview");
  } catch (error) {
    if (error.status !== 401 && error.status !== 403) {
      return setStatus(error.status ? error.message : "The gateway does not answer.", "bad");
    }
    const refusal = error.status === 401 ? "That key is not known." : error.message;
    $("key-error").textContent = sessionStorage.getItem("key") ? refusal : "";
    sessionStorage.removeItem("key");
    setStatus("", "muted");
    return lock(true);
  }
  lock(false);
  setStatus(state.workers > 1 ? `Since start, over ${state.workers} workers` : "Since start", "muted");
  $("config-error").hidden = !state.config_error;
  $("config-error").textContent = `The old configuration still serves: ${state.config_error}`;
  // Drawing again would take away a selection that someone is about to copy.
  if (!getSelection().isCollapsed) return;
  showTiles(state);
  showModels(state.models);
  showNodes(state.nodes);
  showArtifacts(state.artifacts);
}

$("sign-in").addEventListener("submit", event => {
  event.preventDefault();
  sessionStorage.setItem("key", $("key").value.trim());
  $("key").value = "";
  refresh();
});

$("try").addEventListener("submit", async event => {
  event.preventDefault();
  const dial = $("quality").value;
  const quality = dial === "max" ? dial : Number(dial) || undefined;
  try {
    showDecision(await ask("v1/route", { prompt: $("prompt").value, quality }));
  } catch (error) {
    $("decision").replaceChildren(element("p", "bad", error.message));
  }
});

for (;;) {
  if ($("sign-in").hidden && !document.hidden) await refresh();
  await new Promise(resolve => setTimeout(resolve, REFRESH_MS));
}
