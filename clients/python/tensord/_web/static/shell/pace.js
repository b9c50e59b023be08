// Keeps live updates from swamping the page or the daemon.

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Wraps `work` so that one call runs at a time, and calls made meanwhile become one more.
 * It rests for as long as it worked, so slow work repeats less often.
 */
export function paced(work, leastRest = 0) {
  let busy = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (busy) return;
    busy = true;
    try {
      while (wanted) {
        wanted = false;
        const began = performance.now();
        await work();
        await sleep(Math.max(leastRest, performance.now() - began));
      }
    } finally {
      busy = false;
    }
  };
}
