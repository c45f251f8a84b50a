/* Runs costly drawing at most once a frame, and for at most a quarter of the time. */

const REST_PER_WORK = 3;

/* Returns a function that asks for `draw` to be called soon. */
export function paced(draw) {
  let wanted = false;
  let restUntil = 0;

  function onFrame() {
    const start = performance.now();
    if (start < restUntil) return void requestAnimationFrame(onFrame);
    wanted = false;
    draw();
    const end = performance.now();
    restUntil = end + (end - start) * REST_PER_WORK;
  }

  return () => {
    if (!wanted) requestAnimationFrame(onFrame);
    wanted = true;
  };
}
