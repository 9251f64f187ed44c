// All tracks share one position and one plays at a time, so that switching compares them at the same moment.
const STEP_SECONDS = 5; // of an arrow key
const transport = document.getElementById("transport");
const [button, slider, clock] = ["#play", "input", "time"].map((part) => transport.querySelector(part));
const seconds = Number(slider.max);
const lanes = [...document.querySelectorAll(".lane")];
const players = lanes.map((lane) => lane.querySelector("audio"));
let current = Math.max(lanes.findIndex((lane) => lane.matches(".source")), 0);
let position = 0; // kept here, as a player that is loading, broken or too short cannot hold it
let frame = 0;

function playing() {
  return !players[current].paused;
}

function now() {
  if (playing() && players[current].readyState) position = players[current].currentTime;
  return position;
}

function atEnd() {
  return position >= seconds || position >= players[current].duration;
}

function written(time) {
  const [hours, minutes] = [Math.floor(time / 3600), Math.floor(time / 60) % 60];
  const rest = (Math.floor((time % 60) * 10) / 10).toFixed(1).padStart(4, "0");
  return `${hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes}:${rest}`;
}

function show() {
  if (now() >= seconds && playing()) return go(current, 0, false); // the file is longer than what is shown
  document.body.style.setProperty("--at", position / seconds);
  slider.value = position;
  clock.textContent = slider.ariaValueText = `${written(position)} / ${written(seconds)}`;
  button.ariaLabel = playing() ? "Pause" : "Play";
  cancelAnimationFrame(frame);
  if (playing()) frame = requestAnimationFrame(show);
}

function go(lane, time, play) {
  if (lane !== current) players[current].pause();
  const player = players[(current = lane)];
  position = Math.min(Math.max(time, 0), seconds);
  if (!atEnd()) player.currentTime = position;
  if (atEnd() || !play || player.dataset.broken) player.pause();
  else player.play().catch(() => {}); // a quick second action interrupts it
  lanes.forEach((each, index) => each.classList.toggle("current", index === lane));
  for (const chip of document.querySelectorAll("button[data-lane]")) chip.ariaPressed = chip.dataset.lane == lane;
  document.getElementById("heard").textContent = player.ariaLabel;
  show();
}

function toggle() {
  go(current, atEnd() ? 0 : now(), !playing());
}

players.forEach((player, lane) => {
  player.controls = false; // they are for readers without scripts
  for (const type of ["play", "pause", "timeupdate"]) player.addEventListener(type, show);
  // A media key starts the track that was last heard, which need not be the chosen one.
  player.addEventListener("play", () => lane !== current && !player.paused && go(lane, now(), true));
  player.addEventListener("ended", () => lane === current && player.ended && go(lane, 0, false));
  const fail = () => {
    player.dataset.broken = true;
    player.pause();
    lanes[lane].querySelector(".error").hidden = false;
  };
  for (const part of [player, player.lastElementChild]) part.addEventListener("error", fail);
  player.load(); // it may have failed before anything listened
});

for (const timeline of document.querySelectorAll(".timeline")) {
  timeline.addEventListener("click", (click) => {
    const box = timeline.getBoundingClientRect();
    go(Number(timeline.dataset.lane), ((click.clientX - box.left) / box.width) * seconds, true);
  });
}
for (const chip of document.querySelectorAll("button[data-lane]")) {
  chip.addEventListener("click", () => go(Number(chip.dataset.lane), now(), playing()));
}
button.addEventListener("click", toggle);
slider.addEventListener("input", () => go(current, slider.valueAsNumber, playing()));

document.addEventListener("keydown", (key) => {
  if (key.ctrlKey || key.altKey || key.metaKey) return;
  const digit = /^Digit(\d)$/.exec(key.code)?.[1] ?? key.key; // by its place, as some keyboards need Shift for it
  const keyed = [...lanes.keys()].filter((lane) => lanes[lane].dataset.key === digit);
  const step = { ArrowLeft: -STEP_SECONDS, ArrowRight: STEP_SECONDS }[key.key];
  if (key.key !== " " && !keyed.length && !step) return;
  key.preventDefault();
  if (step) go(current, now() + step, playing());
  else if (key.repeat) return;
  else if (keyed.length) go(keyed[(keyed.indexOf(current) + 1) % keyed.length], now(), playing());
  else toggle();
});
document.addEventListener("keyup", (key) => key.key === " " && key.preventDefault()); // or it would press a button too

transport.hidden = false;
go(current, 0, false);
