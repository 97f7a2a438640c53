SELECT {{template "article"}}, (SELECT content FROM ap_article_content WHERE article_id = a.id) AS content
FROM ap_article a WHERE a.id = {{.}} AND {{template "visible"}}
