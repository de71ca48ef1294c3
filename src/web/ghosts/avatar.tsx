import { Ghost } from 'lucide-react'
import type { ReactNode } from 'react'

const hueOf = (name: string): number => [...name].reduce((hue, letter) => (hue * 31 + letter.charCodeAt(0)) % 360, 7)

export const Avatar = ({ name }: { name: string }): ReactNode => (
  <span className="avatar" ref={(node) => node?.style.setProperty('--hue', `${hueOf(name)}`)}>
    <Ghost />
  </span>
)
