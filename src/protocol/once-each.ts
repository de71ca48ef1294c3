import type { OnProgress } from './events.js'

/** Passes each text on once, for work on several sandboxes that all have the same to say. */
export function onceEach(onProgress: OnProgress): OnProgress {
  const told = new Set<string>()
  return (progress) => {
    if (told.has(progress.text)) return
    told.add(progress.text)
    onProgress(progress)
  }
}
