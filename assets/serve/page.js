// Ids and titles are users' text, so they enter the page only through textContent and value.
"use strict";

const byId = (id) => document.getElementById(id);
const label = (entry) => entry.title || entry.item;
const picked = new Map();

function element(tag, text, onClick) {
  const made = Object.assign(document.createElement(tag), { textContent: text });
  return onClick ? Object.assign(made, { type: "button", onclick: onClick }) : made;
}

async function ask(route, body) {
  const token = byId("token").value.trim();
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(route, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
  const answer = await response.json();
  if (response.status === 401) {
    byId("token-field").hidden = false;
    throw new Error("This server needs its token.");
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Wraps work that asks the server and returns a way to show the answer. Only the latest call's answer is shown.
function latestOnly(work) {
  let calls = 0;
  return async () => {
    const call = ++calls;
    const show = await work().catch((error) => () => (byId("problem").textContent = error.message));
    if (call === calls) show();
  };
}

function reasons(why) {
  const past = why.contributions.filter((part) => part.score > 0).slice(0, 3).map(label);
  const facts = why.facts.filter((fact) => fact.shared_with > 0 && fact.score + fact.attention > 0).slice(0, 3);
  const shared = facts.map((fact) => `${fact.relation}: ${fact.entity}`);
  return [past.length && `Because of ${past.join(" · ")}`, shared.length && `Shares ${shared.join(" · ")}`].filter(Boolean);
}

const recommend = latestOnly(async () => {
  const person = { user: byId("user").value.trim() || null, history: [...picked.keys()] };
  const where = byId("where").value.trim() || null;
  const list = await ask("recommend", { ...person, where, diversity: Number(byId("diversity").value) });
  const isPersonal = list.source === "personal";
  const rows = list.items.map(async (entry) => {
    const row = document.createElement("li");
    const lines = isPersonal ? await ask("explain", { ...person, item: entry.item }).then(reasons, () => []) : [];
    const figure = isPersonal ? entry.score.toFixed(3) : `${entry.score} likes`;
    row.append(element("b", label(entry)), element("small", `${entry.item} · ${figure}`));
    row.append(...lines.map((line) => element("p", line)));
    return row;
  });
  const shown = await Promise.all(rows);
  return () => {
    byId("problem").textContent = shown.length ? "" : "No item qualifies.";
    byId("heading").textContent = isPersonal ? "Recommended" : "Popular, since nothing is known of this person";
    byId("list").replaceChildren(...shown);
  };
});

function toggle(entry) {
  if (!picked.delete(entry.item)) picked.set(entry.item, entry);
  byId("picked").replaceChildren(...[...picked.values()].map((it) => element("button", `${label(it)} ×`, () => toggle(it))));
  recommend();
}

const search = (field) => ask(`search?k=8&q=${encodeURIComponent(byId(field).value)}`);

const findItems = latestOnly(async () => {
  const { items } = await search("search");
  return () => byId("found").replaceChildren(...items.map((it) => element("button", label(it), () => toggle(it))));
});

const findUsers = latestOnly(async () => {
  const { users } = await search("user");
  return () => byId("users").replaceChildren(...users.map((id) => new Option(id, id)));
});

const start = () => [findItems, findUsers, recommend].forEach((work) => work());
byId("search").oninput = findItems;
byId("user").oninput = findUsers;
byId("token").onchange = start;
byId("user").onchange = byId("where").onchange = byId("diversity").onchange = recommend;
byId("form").onsubmit = (event) => {
  event.preventDefault();
  recommend();
};
start();
