import { X } from 'lucide-react'
import type { ReactNode } from 'react'
import type { ErrorData } from '../../protocol/errors.js'
import { visible } from '../../protocol/plain-text.js'
import { Store, useStore } from '../live/store.js'
import { Button } from './button.js'
import { Problem } from './states.js'

const SHOWN_MS = 8000

type Toast = string | ErrorData

const toasts = new Store<Toast[]>([])
const keyOf = (one: Toast): string => (typeof one === 'string' ? one : one.message)
const without = (gone: Toast): Toast[] => toasts.get().filter((one) => keyOf(one) !== keyOf(gone))

/** An error stays until it is dismissed. */
export function toast(one: Toast): void {
  toasts.set([...without(one), one].slice(-3))
  if (typeof one === 'string') setTimeout(() => toasts.set(without(one)), SHOWN_MS)
}

export function Toasts(): ReactNode {
  return (
    <section className="toasts" aria-label="Notices" aria-live="polite">
      {useStore(toasts).map((one) => (
        <div className="toast" key={keyOf(one)}>
          {typeof one === 'string' ? <p>{visible(one)}</p> : <Problem error={one} />}
          <Button kind="quiet" icon={X} label="Dismiss" onClick={() => toasts.set(without(one))} />
        </div>
      ))}
    </section>
  )
}
