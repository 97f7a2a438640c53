SELECT {{template "news"}}, n.content
FROM wm_news n WHERE n.id = {{.}}
