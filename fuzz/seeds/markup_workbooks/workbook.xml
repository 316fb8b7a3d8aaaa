<?xml version="1.0" encoding="UTF-8"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"><Styles><Style ss:ID="d"><Font ss:Bold="1"/><NumberFormat ss:Format="[h]:mm"/></Style><Style ss:ID="e" ss:Parent="d"><Alignment ss:Indent="1"/></Style></Styles>
<Worksheet ss:Name="S"><Table><Column ss:Index="2" ss:Span="1" ss:StyleID="d"/><Row><Cell><Data ss:Type="String">a</Data></Cell><Cell ss:MergeAcross="1"><Data ss:Type="String"><B>b</B>&amp;</Data></Cell></Row>
<Row ss:Index="3"><Cell ss:MergeDown="1"><Data ss:Type="Number">1.5</Data></Cell><Cell><Data ss:Type="DateTime">1900-01-01T12:00:00.000</Data></Cell><Cell><Data ss:Type="Boolean">1</Data></Cell></Row>
<Row><Cell ss:Index="2" ss:Formula="=SUM(R[-2]C:R3C2)"><Data ss:Type="Error">#N/A</Data></Cell></Row></Table><WorksheetOptions><FreezePanes/><SplitHorizontal>1</SplitHorizontal></WorksheetOptions><AutoFilter x:Range="R1C1:R3C2"/></Worksheet>
<Worksheet><Table/><Visible>SheetHidden</Visible></Worksheet></Workbook>
