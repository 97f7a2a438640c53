package deadline

import (
	"testing"

	"github.com/presstime/presstime/pkg/devstack/dbtest"
)

func TestTextIsReadAsPeopleTypeIt(t *testing.T) {
	f := newFixture(t, "text")
	tx := f.hold(`SET LOCAL timezone = 'Asia/Shanghai'`)
	for want, texts := range map[string][]string{
		"2026-03-06 00:00:00+08": {
			"2026-03-05", "2026-3-5", "2026/03/05", "2026.3.5", "2026. 3. 5.", "20260305", "2026年3月5日", "2026 年 03 月 05 号", "2026年3月5",
			" 2026-03-05\t\r\n", "\u30002026-03-05\u00a0", "\ufeff2026-03-05", "２０２６－０３－０５", "2026–03–05", "2026-03-05 24:00", "2026年3月5日晚上12点",
		},
		"2026-03-05 18:30:00+08": {
			"2026-03-05 18:30", "2026-03-05 18:30:00", "2026-03-05T18:30:00.000", "2026/3/5  18：30", "2026年3月5日18时30分", "2026年3月5日 18点30分0秒",
			"2026年3月5日 下午6:30", "2026-3-5 6:30 PM", "2026-03-05T10:30:00Z", "2026-03-05 10:30 UTC", "2026-03-05 05:30:00-05",
			"2026-03-05 16:00 +0530", "2026-03-05 18:30 GMT+8", "2026-03-05, 18:30", "2026-03-05T05:30-05:00", "2026-03-05 05:30 -05:00",
		},
		"2026-03-05 09:00:00+08": {"2026-03-05 9:00", "2026年3月5日9点", "2026年3月5日 上午9点整", "2026-03-05 9am", "2026-3-5 9:0:0"},
		"2026-03-05 00:00:00+08": {"2026-03-05 00:00:00", "2026-03-05 12:00 am"},
		"2028-03-01 00:00:00+08": {"2028-02-29"},
		"unreadable": {
			"03/05/2026", "26-03-05", "TBD", "2026-02-30", "2026-02-29", "2026-13-01", "2026-00-10", "2026-03-00", "2026-03-99", "0026-03-05", "0000-00-00",
			"2026-03", "2026", "2026-03-051", "2026-03-05 25:00", "2026-03-05 24:01", "2026-03-05 18:60", "2026-03-05 18", "2026-03-05 18:30 CST",
			"2026-03-05 9:00-12:00", "2026年3月5日 1:00-3:00", "2026-03-05 08:00-10:00",
			"2026-03-05 or later", "2026-03-05 - 2026-03-09", "2026-03-05 18:30 am", "1772668800", "today", "infinity", "٢٠٢٦-03-05", "2026-03-05 ::",
		},
		"blank": {"", "  ", "\u3000\t\u00a0"},
	} {
		for _, text := range texts {
			var got string
			f.must(tx.GetContext(t.Context(), &got, `SELECT coalesce(presstime.read_due($1)::text,
				CASE WHEN presstime.unreadable_due('due', $1) IS NULL THEN 'blank' ELSE 'unreadable' END)`, text))
			if got != want {
				t.Errorf("%q is %s, want %s", text, got, want)
			}
		}
	}
}

func TestDaysAfterADateEndAtMidnightAcrossAChangeOfClocks(t *testing.T) {
	f := newFixture(t, "text")
	dbtest.Want(t, f.db, "2026-11-05 00:00:00-05", `SET LOCAL timezone = 'America/New_York'; SELECT presstime.read_due('2026-10-28', '168 hours')::text`)
}
