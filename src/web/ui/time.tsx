import type { ReactNode } from 'react'
import { Store, useStore } from '../live/store.js'
import { formatFromNow, formatTime } from '../text/format.js'

const ticks = new Store(0)
setInterval(() => ticks.set(ticks.get() + 1), 20_000)

export function When({ time }: { time: string }): ReactNode {
  useStore(ticks)
  return (
    <time dateTime={time} title={formatTime(time)}>
      {formatFromNow(Date.parse(time) - Date.now())}
    </time>
  )
}
