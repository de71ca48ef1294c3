import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'

/**
 * V8 keeps the 32 MiB that its young generation has grown to until it next collects, which an idle daemon may not for hours.
 * Returns a function to call now and then. It collects at the first two calls of each quiet spell.
 */
export function memorySparer(isQuiet: () => boolean): () => void {
  let quietCalls = 0
  return () => {
    quietCalls = isQuiet() ? quietCalls + 1 : 0
    if (quietCalls !== 1 && quietCalls !== 2) return
    setFlagsFromString('--expose-gc')
    runInNewContext('gc()')
  }
}
