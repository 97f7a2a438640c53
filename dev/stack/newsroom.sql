-- A small newsroom in an invented harbour town, for `make run`. Load it once, after `poller migrate`.
-- Its articles fall due over the next five minutes.

INSERT INTO ap_channel (id, name, description, is_default, status, ord) VALUES
  (1, 'City',    'Streets, transport and the council', 1, 1, 1),
  (2, 'Science', 'Research and the natural world',     1, 1, 2),
  (3, '民生',    '衣食住行，身边的事',                 1, 1, 3),
  (4, '文化',    '演出、展览与阅读',                   1, 1, 4);

INSERT INTO ap_author (id, name, type, wm_user_id) VALUES
  (1, 'City desk',    2, 101),
  (2, 'Science desk', 2, 102),
  (3, '民生编辑部',   2, 103),
  (4, '文化编辑部',   2, 104);

-- Status 4 and 8 are approved. No author has the user id 199, so article 4 fails until it is corrected.
INSERT INTO wm_news (id, user_id, channel_id, status, publish_time, submited_time, type, labels, title, content)
SELECT id, user_id, channel_id, status, now() + seconds * interval '1 second', now(), 0, labels, title,
       json_build_array(json_build_object('type', 'text', 'value', opening),
                        json_build_object('type', 'text', 'value', detail))::text
FROM (VALUES
  (1, 101, 1, 4, 3, 'transport', 'Night ferry returns to the harbour',
   'The late crossing resumes on Friday after a winter of repairs to the east pier.',
   'Boats leave every forty minutes until two in the morning, and bicycles travel free.'),
  (2, 103, 3, 8, 6, '菜市场', '老城菜市场改造完成，今早重新开张',
   '歇业三个月的老城菜市场今早六点开门，八十二个摊位全部回迁。',
   '市场加装了通风和排水设施，门口的修鞋摊和配钥匙摊也保留了下来。'),
  (3, 102, 2, 4, 10, 'wildlife', 'Seagrass meadow doubles in five years',
   'Divers who survey the bay each spring have mapped twelve hectares of seagrass, up from six.',
   'They credit moorings that float above the seabed instead of dragging chains across it.'),
  (4, 199, 1, 4, 12, 'letters', 'A letter that nobody signed',
   'A reader writes to thank whoever has been repainting the benches on the sea wall.',
   'The painter, like the writer, has left no name.'),
  (5, 104, 4, 4, 16, '图书馆', '市图书馆试行夜间开放',
   '从下周一起，市图书馆一楼阅览室开放至午夜，试行三个月。',
   '夜间借还改用自助设备，末班公交也将相应推迟二十分钟。'),
  (6, 101, 1, 8, 22, 'council', 'Council votes to plant a thousand street trees',
   'Planting starts in November on the ten streets that ran hottest last summer.',
   'Residents can choose between lime, rowan and field maple for their own block.'),
  (7, 103, 3, 4, 30, '天气', '冷空气今夜抵达，明晨最低气温三度',
   '今夜起北风增强，沿海阵风可达七级。',
   '各社区的避寒点已经开放，提供热水和毛毯。'),
  (8, 102, 2, 4, 30, 'astronomy', 'Where to watch this week''s meteor shower',
   'The moon sets before midnight, which leaves four dark hours on the headland.',
   'Bring a blanket rather than a telescope, and give your eyes twenty minutes to adjust.'),
  (9, 104, 4, 8, 40, '展览', '船厂旧址办起木船展',
   '十四条手工木船在老船厂的车间里展出，最老的一条已有九十年。',
   '每个周六下午，观众可以现场学习捻缝和打绳结。'),
  (10, 101, 1, 4, 50, 'transport', 'Swing bridge to close for two weekends',
   'Engineers will replace the bearings on which the bridge has turned for sixty years.',
   'A shuttle boat will carry people on foot; drivers should use the ring road.'),
  (11, 103, 3, 4, 60, '公交', '三条社区巴士线路下月开通',
   '新线路连接山坡上的六个小区与医院、菜市场和渡口。',
   '车辆采用低地板设计，轮椅和婴儿车可以直接上车。'),
  (12, 102, 2, 8, 75, 'energy', 'Tidal turbine completes its first year',
   'The turbine in the narrows ran on all but nine days and supplied about four hundred homes.',
   'Underwater cameras show that seals give it a wide berth while it turns.'),
  (13, 104, 4, 4, 90, '音乐', '码头音乐节公布演出安排',
   '今年的音乐节为期三天，二十支乐队将在两座仓库轮流登台。',
   '周日上午的渔歌专场免费入场，无需预约。'),
  (14, 101, 1, 4, 110, 'schools', 'School kitchens to serve the morning''s catch',
   'Six primary schools will buy fish straight from the quay every Thursday.',
   'The menu will depend on what the boats bring in, so it will be posted at nine.'),
  (15, 103, 3, 8, 130, '社区', '社区食堂增开晚餐',
   '应居民要求，四家社区食堂即日起供应晚餐，营业至晚上八点。',
   '行动不便的老人可以电话订餐，由志愿者送上门。'),
  (16, 102, 2, 4, 150, 'history', 'Lighthouse logbooks yield a century of weather',
   'Volunteers have typed up the readings that keepers took three times a day.',
   'The series shows that fog is half as common as it was when the light was first lit.'),
  (17, 104, 4, 4, 180, '电影', '露天电影重回灯塔广场',
   '每周五天黑以后，灯塔广场将放映一部修复的老电影。',
   '观众请自带板凳；如遇下雨，放映改在候船厅进行。'),
  (18, 101, 1, 8, 210, 'sport', 'Sea pool opens early for the season',
   'The pool has been drained, scrubbed and refilled by the spring tide.',
   'The water is eleven degrees. The kiosk expects to sell a good deal of soup.'),
  (19, 103, 3, 4, 250, '供水', '北区周三夜间停水检修',
   '因更换主管道阀门，北区将于周三二十三点至次日五点停水。',
   '恢复供水后如有短时浑浊，放水片刻即可。'),
  (20, 102, 2, 4, 300, 'wildlife', 'First terns of the year reach the shingle spit',
   'Wardens counted thirty birds at dawn, a week earlier than last year.',
   'The far end of the spit is roped off until the chicks can fly.'),
  -- These two are past their time but not approved, so they stay in.
  (21, 101, 1, 3, -60, 'council', 'Harbour dues may rise next year',
   'A draft budget proposes the first increase in eight years.',
   'The harbour board has yet to confirm the figure.'),
  (22, 104, 4, 1, -60, '书店', '渡口书店征集旧船票',
   '书店计划用读者捐出的旧船票布置一面墙。',
   '每捐一张船票，可以换一本二手书。')
) AS demo (id, user_id, channel_id, status, seconds, labels, title, opening, detail);

-- Three of them go out together.
SELECT presstime.create_release('Weekend supplement', now() + interval '14 seconds', '{8, 9, 13}');
