// What is pressed during a save waits its turn, so that every press counts, in order.

const waiting = [];
let isBusy = false;
let isStarting = false;

export const isWorking = () => isBusy;

export function inTurn(job) {
  // What a waiting key sets off comes before the keys behind it.
  if (isStarting) waiting.unshift(job);
  else waiting.push(job);
  if (!isBusy) work();
}

async function work() {
  isBusy = true;
  document.body.classList.add("saving");
  while (waiting.length) {
    isStarting = true;
    const pending = waiting.shift()();
    isStarting = false;
    await pending;
  }
  document.body.classList.remove("saving");
  isBusy = false;
}
