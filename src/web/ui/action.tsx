import type { ReactNode } from 'react'
import type { OnProgress } from '../../protocol/events.js'
import { Button, type Look } from './button.js'
import { toast } from './toasts.js'
import { useWork } from './work.js'

/** A button that does something at once. */
export function Action({
  run,
  ...look
}: Look & { run(onProgress: OnProgress): Promise<unknown>; children?: ReactNode }): ReactNode {
  const work = useWork()
  return <Button {...look} isBusy={work.isBusy} onClick={() => work.run(run).then((error) => error && toast(error))} />
}
