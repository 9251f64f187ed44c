// The tracks share one position and one plays at a time, so that switching compares them at the same moment.
const seconds = Number(document.getElementById("tracks").dataset.seconds);
const players = [...document.querySelectorAll("audio")];
let current = null;

function showPosition() {
  document.body.style.setProperty("--at", Math.min(current.currentTime / seconds, 1));
}

function follow() {
  showPosition();
  if (!current.paused) requestAnimationFrame(follow);
}

function choose(player, time) {
  if (current !== player) current?.pause();
  current = player;
  player.currentTime = time;
}

for (const player of players) {
  const lane = player.closest(".lane");
  player.addEventListener("play", () => {
    if (current !== player) choose(player, current && !current.ended ? current.currentTime : player.currentTime);
    lane.classList.add("playing");
    follow();
  });
  player.addEventListener("pause", () => lane.classList.remove("playing"));
  player.addEventListener("seeked", () => {
    if (!current || current.paused) current = player;
    showPosition();
  });
  const showFailure = () => (lane.querySelector(".error").hidden = false);
  player.lastElementChild.addEventListener("error", showFailure);
  player.load(); // it may have failed before anything listened
}

for (const timeline of document.querySelectorAll(".timeline")) {
  timeline.addEventListener("click", (click) => {
    const box = timeline.getBoundingClientRect();
    choose(players[timeline.dataset.lane], ((click.clientX - box.left) / box.width) * seconds);
    current.play().catch(() => {}); // a quick second click interrupts it, and a failure is shown above
  });
}
